"""A workflow that drafts an announcement, asks who it is for, and publishes it after approval.

    pip install agent-framework-openai
    nodgate run examples/workflow.py:build

The model is chosen by environment, as in openai_agent.py.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agent_framework import (
    Agent,
    AgentExecutorResponse,
    Executor,
    Workflow,
    WorkflowBuilder,
    WorkflowContext,
    handler,
    response_handler,
    tool,
)
from agent_framework.openai import OpenAIChatCompletionClient
from pydantic import BaseModel


@dataclass
class Draft:
    draft: str


class Review(BaseModel):
    audience: Literal["staff", "customers"]
    changes: str = ""


class Editor(Executor):
    """Its request becomes a question, and the fields of Review become the form."""

    @handler
    async def ask(self, written: AgentExecutorResponse, ctx: WorkflowContext[str]) -> None:
        await ctx.request_info(Draft(written.agent_response.text), Review)

    @response_handler
    async def go_on(self, request: Draft, review: Review, ctx: WorkflowContext[str]) -> None:
        await ctx.send_message(f"For {review.audience}: {request.draft}\n{review.changes}")


@tool(approval_mode="always_require")
def publish(audience: Literal["staff", "customers"], text: str) -> str:
    """Publish an announcement."""
    with Path(f"announcements-{audience}.md").open("a", encoding="utf-8") as file:
        file.write(f"{text}\n")
    return f"Published to {audience}."


client = OpenAIChatCompletionClient()

# A saved run knows its agents by name, so keep the names while requests wait.
writer = Agent(client, "Draft a short announcement.", name="writer")
publisher = Agent(client, "Make any changes asked for; publish.", name="publisher", tools=[publish])


def build() -> Workflow:
    """Called for each turn, because a Workflow holds the state of one run."""
    editor = Editor(id="editor")
    builder = WorkflowBuilder(start_executor=writer, output_from=[publisher])
    return builder.add_edge(writer, editor).add_edge(editor, publisher).build()
