"""An instruction as a workflow's input, and its outputs as messages and text."""

from collections.abc import Iterator, Sequence
from typing import Any

from agent_framework import AgentResponse, Content, Message, Workflow, WorkflowEvent

from bot.framework.adapt import call_pairing, files
from bot.framework.adapt.tool_arguments import to_json
from bot.rules.execution import canonical_json
from bot.runner import Instruction
from store.errors import NodgateError
from store.text import storable

_LISTS = (list[Message], list[str | Message])


def opening_for(workflow: Workflow, instruction: Instruction) -> object:
    """What the first executor is given. Only a list of messages has room for context and files."""
    messages = files.messages_for(instruction)
    if len(messages) > 1 and any(kind in workflow.input_types for kind in _LISTS):
        return messages
    text, message = storable(instruction.text), messages[-1]
    for kind, value in ((str, text), (Message, message), (list[Message], [message]), (Any, text)):
        if kind in workflow.input_types:
            return value
    raise NodgateError(
        "The workflow's first executor cannot take a message from Slack; give it a handler for str."
    )


def messages_in(data: object) -> Iterator[Message]:
    data = getattr(data, "agent_response", data)
    if isinstance(data, Message):
        yield data
    elif isinstance(data, AgentResponse):
        yield from data.messages
    elif isinstance(data, list):
        for item in data:
            yield from messages_in(item)


def result_of(call_id: str | None, events: Sequence[WorkflowEvent[Any]]) -> Content | None:
    """A call's result, if the custom executor passed on its agent's response."""
    for event in events:
        if event.type in ("output", "executor_completed"):
            for content in call_pairing.contents_of(messages_in(event.data)):
                if content.type == "function_result" and content.call_id == call_id:
                    return content
    return None


def text_of(output: object) -> str:
    if messages := list(messages_in(output)):
        return files.text_of_reply(messages)
    text = getattr(output, "text", output)
    return text if isinstance(text, str) else canonical_json(to_json(output))
