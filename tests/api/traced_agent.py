"""An agent whose file turns tracing on, as a user's would. A tool lists the spans."""

from agent_framework import Agent, tool
from agent_framework.observability import enable_instrumentation
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.agent import delete_branch
from tests.support.models import ScriptedModel

exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
enable_instrumentation()


@tool
def spans() -> str:
    """Each finished span, after its parent."""
    finished = exporter.get_finished_spans()
    kinds = {span.context.span_id: span.name.split()[0] for span in finished}
    return "; ".join(f"{kinds.get(s.parent and s.parent.span_id)} > {s.name}" for s in finished)


agent = Agent(ScriptedModel(), name="traced", tools=[delete_branch, spans])
