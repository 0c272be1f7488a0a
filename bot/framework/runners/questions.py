"""A workflow's `request_info` events as questions, and filled-in forms as their responses."""

import dataclasses
from collections.abc import Collection
from typing import Any, cast

from agent_framework import Content, Message, WorkflowEvent
from pydantic import BaseModel, PydanticUserError, TypeAdapter

from bot.framework.adapt import input_requests
from bot.framework.adapt.tool_arguments import to_json
from store.records.asks import Arguments, Ask
from store.text import storable

_FROM_TEXT: dict[object, Any] = {
    Content: Content.from_text,
    Message: lambda text: Message("user", [text]),
    list[Message]: lambda text: [Message("user", [text])],
}

_REVIEW_FORM: Arguments = {
    "type": "object",
    "properties": {
        "answer": {
            "type": "string",
            "title": "What should change?",
            "description": "Leave it empty to accept the reply and go on.",
        }
    },
}
_REVIEW = "Say what should change. To accept this and go on, press Answer and leave it empty."


def describe(event: WorkflowEvent[Any]) -> Ask | None:
    """None if no form can produce the type of response that the executor wants."""
    if (form := _form(event.response_type)) is None:
        return None
    data = event.data
    fields: dict[Any, Any] = {}
    if _is_review(event.response_type):
        fields, data = {"reply": getattr(data, "agent_response", data)}, _REVIEW
    elif isinstance(data, BaseModel | dict):
        fields = dict(data)
    elif dataclasses.is_dataclass(data):
        fields = {field.name: getattr(data, field.name) for field in dataclasses.fields(data)}
    elif not isinstance(data, str):
        fields = {"request": data}
    shown = {name: getattr(value, "text", value) for name, value in fields.items()}
    return Ask(
        kind="question",
        tool=event.source_executor_id or "workflow",
        description=storable(data) if isinstance(data, str) else "",
        arguments=cast(Arguments, to_json(shown)),
        form=form,
        takes_text=event.response_type in (str, *_FROM_TEXT) or _is_review(event.response_type),
    )


def response(event: WorkflowEvent[Any], reply: Arguments) -> object:
    """Raises ValidationError if the reply does not fit."""
    wanted: Any = event.response_type
    text = storable(str(reply.get("answer") or ""))
    if wanted in _FROM_TEXT:
        return _FROM_TEXT[wanted](text)
    if _is_review(wanted):
        return wanted.from_strings([text] if text.strip() else [])
    adapter = TypeAdapter[Any](wanted)
    return adapter.validate_python(reply if _is_record(adapter) else reply.get("answer"))


def is_users_turn(event: WorkflowEvent[Any], posted: Collection[str]) -> bool:
    """Whether a handoff workflow just waits for the next message, its reply being `posted`."""
    if type(event.data).__name__ != "HandoffAgentUserRequest":
        return False
    return event.data.agent_response.text in ("", *posted)


def _is_review(wanted: object) -> bool:
    """Whether `.with_request_info()` asks. Its type is in a package that we do not depend on."""
    return getattr(wanted, "__name__", "") == "AgentRequestInfoResponse"


def _is_record(adapter: TypeAdapter[Any]) -> bool:
    return "properties" in adapter.json_schema()


def _form(wanted: Any) -> Arguments | None:
    if wanted in _FROM_TEXT:
        return input_requests.TEXT_FORM
    if _is_review(wanted):
        return _REVIEW_FORM
    try:
        adapter = TypeAdapter[Any](wanted)
        schema = adapter.json_schema()
    except PydanticUserError:
        return None
    if not _is_record(adapter):
        shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
        answer = schema | {"title": "Answer"}
        schema = input_requests.TEXT_FORM | shared | {"properties": {"answer": answer}}
    return cast(Arguments, to_json(schema))
