"""The parts of Slack's payloads that we rely on.

Only a payload that lacks them is malformed, and may be dropped. Any later error is ours.
"""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from handlers.slack.client import Payload

Id = Annotated[str, Field(min_length=1)]
Shape = TypeVar("Shape", bound=BaseModel)


class MalformedError(Exception):
    """Slack would never send that, so sending it again would not help."""


class User(BaseModel):
    id: Id
    team_id: str | None = None


class ChannelEvent(BaseModel):
    channel: Id


class ChannelIdChanged(BaseModel):
    old_channel_id: Id
    new_channel_id: Id


class MessageEvent(ChannelEvent):
    ts: Id
    thread_ts: str | None = None
    user: str | None = None
    text: str | None = None


class StopEvent(ChannelEvent):
    user: Id
    thread_ts: Id
    event_ts: Annotated[str, Field(pattern=r"^[0-9]{1,12}\.[0-9]{1,9}$")]


class HomeEvent(BaseModel):
    user: Id


class Button(BaseModel):
    action_id: Id
    block_id: Annotated[str, Field(pattern=r"^[^:]*:[^:]*:[^:]*$")]
    value: Annotated[str, Field(pattern=r"^[^:]*:[^:~]*(~[0-9]{1,9})?$")]


class Container(BaseModel):
    channel_id: str | None = None
    message_ts: str = ""
    thread_ts: str | None = None
    is_ephemeral: bool = False
    view_id: str = ""


class PressedMessage(BaseModel):
    thread_ts: str | None = None


class FormState(BaseModel):
    values: dict[str, dict[str, dict[str, Any]]]


class PressedView(BaseModel):
    private_metadata: str = ""
    state: FormState = FormState(values={})


class ButtonPress(BaseModel):
    user: User
    trigger_id: Id
    actions: Annotated[list[Button], Field(min_length=1)]
    container: Container
    message: PressedMessage | None = None
    view: PressedView = PressedView()
    response_url: str = ""


class SentView(BaseModel):
    private_metadata: str
    state: FormState


class Submission(BaseModel):
    user: User
    trigger_id: str | None = None
    view: SentView


class Command(BaseModel):
    user_id: Id
    channel_id: Id
    trigger_id: Id
    response_url: str
    text: str = ""


def read(shape: type[Shape], payload: Payload | str) -> Shape:
    """Check a payload, or JSON text, against its shape. Raises MalformedError."""
    try:
        if isinstance(payload, str):
            return shape.model_validate_json(payload)
        return shape.model_validate(payload)
    except ValidationError as error:
        # Only where, since the values may be secret.
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise MalformedError(f"{shape.__name__} has no proper {where}") from None
