"""What callers send, and how a fault in it is named."""

import base64
import json
from collections import Counter
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from bot.limits import MESSAGE_LENGTH
from bot.policy.errors import suggest
from bot.requests.callers import ApiError
from bot.rules import argument_limits
from bot.runner import InvalidArgumentsError
from bot.text.redaction import scrub
from store.records.requests import Status
from store.text import clip, storable

LONGEST_WAIT = 300
LONGEST_TIMEOUT = 10 * 365 * 24 * 3600
_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.:@/+=-]*$"
_CHANNEL = r"^[CG][A-Z0-9]+$"
_PERSON = r"^([UW][A-Z0-9]+|[^@\s]+@[^@\s]+)$"
_TOOL = r"^[^\s\x00-\x1f]+$"
_LINK = r"^https?://[A-Za-z0-9.:\[\]_-]+([/?#][!-;=?-{}~]*)?$"
"""ASCII and without a user name, so that the host is the one that a reader sees."""
_CURSOR = r"^[0-9]{1,18}\.[A-Z0-9]+$"
_ADVICE = {
    _NAME: "Use letters, digits and _ . : @ / + = -, and start with a letter or digit",
    _CHANNEL: "Give a channel's ID, like C024BE91L; Slack shows it under the channel's details",
    _PERSON: "Give a Slack user ID or an e-mail address",
    _TOOL: "Give a tool's name, without spaces",
    _LINK: "Give a URL like https://HOST/PATH, with spaces and the like percent-encoded",
    _CURSOR: 'Give the "next" of the page before',
}

Name = Annotated[str, Field(pattern=_NAME, max_length=200)]
Channel = Annotated[
    str, Field(pattern=_CHANNEL, max_length=32, description="The ID of a channel with the bot.")
]
Requester = Annotated[
    Annotated[str, Field(pattern=_PERSON, max_length=254)] | None,
    Field(description="The user ID or e-mail address of the person for whom the caller asks."),
]
ClaimTimeout = Annotated[
    int, Field(ge=1, le=7 * 24 * 3600, description="Seconds until a claim without a report lapses.")
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


Argument = Annotated[str, Field(max_length=200)]
Folder = Annotated[str, Field(max_length=4096)]


class Roles(Body):
    """Which argument is what. The keys are those of a tool under the policy's `tools`."""

    command: Argument = ""
    script: Argument = ""
    folder: Argument = ""
    read: list[Argument] = Field(default_factory=list, max_length=20)
    search: list[Argument] = Field(default_factory=list, max_length=20)
    write: list[Argument] = Field(default_factory=list, max_length=20)
    content: Argument = ""
    old: Argument = ""
    new: Argument = ""
    edits: Argument = ""
    patch: Argument = ""


class Workspace(Body):
    """Where the call runs. Paths are absolute."""

    folder: Folder = ""
    root: Folder = Field(default="", description="That of the project. Default: the folder.")
    home: Folder = ""
    branch: Folder = ""
    links: dict[Folder, Folder] = Field(
        default_factory=dict,
        max_length=5000,
        description="Each symlink that the call may pass through, and where it ends.",
    )
    repositories: dict[Folder, bool] = Field(
        default_factory=dict,
        max_length=500,
        description="Folders that a command may move to, each with whether git's settings there "
        "name no program.",
    )
    looks: bool = Field(default=False, description='The caller can answer the error "look".')
    looked_for: list[Folder] = Field(
        default_factory=list,
        max_length=5000,
        description="The `names` of that error, if `found` is whole.",
    )
    found: list[Annotated[list[Folder], Field(max_length=200)]] = Field(
        default_factory=list,
        max_length=1000,
        description="The files that each of its `searches` reaches.",
    )
    description: str = Field(default="", max_length=2000, description="The agent's own words.")


class Attachment(Body):
    """A plan, a diff or another text that the approver reads. Give `text` or `base64`."""

    name: str = Field(min_length=1, max_length=100)
    text: str | None = None
    base64: str | None = Field(default=None, description="A text file's bytes, in any encoding.")

    def content(self) -> bytes:
        if self.base64 is None and self.text is not None:
            return storable(self.text).encode()
        if self.text is None and self.base64 is not None:
            with suppress(ValueError):
                return base64.b64decode("".join(self.base64.split()), validate=True)
        raise ApiError("invalid", "Give each either text or base64, well formed.", "attachments")


class NewRequest(Body):
    key: Name = Field(description="The same key always gives the same request.")
    label: Name | None = Field(
        default=None,
        description="Names a step, for lists. Once one is approved, the older cards with its tool "
        "and label say so.",
    )
    sequence: Annotated[int, Field(ge=0, lt=2**53)] | None = Field(
        default=None,
        description="Higher for a newer run under this label. Default: the later to ask is newer.",
    )
    tool: str = Field(pattern=_TOOL, max_length=200)
    arguments: dict[str, Any] = Field(
        default_factory=dict,
        description="At most 32 levels deep, and 256 kB unless a rule allows the call.",
    )
    details: dict[
        Annotated[str, Field(min_length=1, max_length=100)],
        Annotated[str, Field(max_length=32_000)],
    ] = Field(
        default_factory=dict,
        max_length=20,
        description="What else decides what runs, such as its folder or command, for the card.",
    )
    attachments: list[Attachment] = Field(
        default_factory=list, max_length=5, description="1,000 kB in all."
    )
    roles: Roles | None = Field(default=None, description="Makes it a shell or a file tool.")
    workspace: Workspace | None = None
    channel: Channel | None = Field(default=None, description="Default: the requester's DM.")
    requester: Requester = None
    retried_by: Requester = Field(
        default=None,
        description="Who started the caller again. If this opens the request, both are requesters.",
    )
    session: Annotated[str, Field(min_length=1, max_length=200)] | None = Field(
        default=None,
        description="A session belongs to its token's name and its requester. Its cards share a "
        "thread, and an approval in advance covers it.",
    )
    purpose: Annotated[str, Field(max_length=2000)] | None = Field(
        default=None, description="A sentence on why, for the card."
    )
    link: Annotated[str, Field(pattern=_LINK, max_length=1000)] | None = Field(
        default=None, description="A page that says more, such as the job's."
    )
    timeout: Annotated[float, Field(gt=0, le=LONGEST_TIMEOUT)] | None = Field(
        default=None, description="Seconds for which the caller will wait. Then it expires."
    )
    attended: bool = Field(
        default=False,
        description="The caller keeps reading it. It is cancelled once nobody does.",
    )
    supervised: bool = Field(
        default=False, description="A person watches the caller: an unknown outcome alerts nobody."
    )
    prompted: bool = Field(
        default=False,
        description="A coding agent wants its user's consent, so what a rule allows goes to them.",
    )
    housekeeping: bool = Field(
        default=False,
        description='It touches only the agent itself, and is "needless" unless a rule guards it.',
    )
    gated_as: Annotated[str, Field(pattern=_TOOL, max_length=200)] | None = Field(
        default=None,
        description='A gate will ask about it under this name, which may make this "needless".',
    )
    claimant: Name | None = Field(
        default=None, description='Claims it too, if it is approved by now. See "claimed".'
    )
    claim_timeout: ClaimTimeout = 3600
    receipt: bool = Field(
        default=False, description="Its claim gets a receipt even if it is quiet, or over 256 kB."
    )


class Outcome(Body):
    status: Literal["running", "done", "failed", "unknown", "not_run", "ran_anyway"] = Field(
        description='"running" claims the approval, and succeeds for one claimant only. "unknown" '
        "says that the claimant cannot tell whether the call took effect, and "
        '"not_run" that it never started. '
        '"ran_anyway" says that it ran without a claim, and alerts the admins.'
    )
    claimant: Name = Field(description="Random for each process that might act, and kept by it.")
    outcome: str = Field(default="", max_length=10_000, description="The card shows its start.")
    timeout: ClaimTimeout = 3600


class Cancellation(Body):
    reason: str = Field(default="", max_length=500)


class NewMessage(Body):
    key: Name = Field(description="The same key continues the same thread.")
    text: str = Field(min_length=1, max_length=MESSAGE_LENGTH)
    channel: Channel
    requester: Requester = None
    message_id: Name | None = Field(
        default=None, description="Tells a message from an earlier one with the same text."
    )


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Waiting(Query):
    wait: float = Field(
        default=0, ge=0, le=LONGEST_WAIT, allow_inf_nan=False, description="Seconds to wait."
    )


class Listing(Query):
    status: Status | None = None
    label: Name | None = None
    key_prefix: str = Field(
        default="", max_length=200, description='Thins out each page, so follow "next" to its end.'
    )
    since: AwareDatetime | None = Field(
        default=None, description="Leaves out those that were opened before."
    )
    limit: int = Field(default=50, ge=1, le=200)
    after: Annotated[str, Field(pattern=_CURSOR, max_length=40)] | None = Field(
        default=None, description='The "next" of the page before.'
    )


M = TypeVar("M", bound=BaseModel)


def from_json(model: type[M], raw: bytes) -> M:
    try:
        value = _DECODER.decode(raw.decode("utf-8-sig") or "{}")
    except RecursionError:
        raise ApiError("malformed", "The body is nested too deeply.") from None
    except ValueError as error:
        where = f" at character {error.pos}" if isinstance(error, json.JSONDecodeError) else ""
        raise ApiError("malformed", f"The body is not JSON in UTF-8{where}.") from None
    if not isinstance(value, dict):
        raise ApiError("malformed", "The body must be a JSON object.")
    body = from_fields(model, value)
    if isinstance(body, NewRequest):
        try:
            argument_limits.check(body.arguments)
        except InvalidArgumentsError as error:
            problem = error.problems["arguments"]
            raise ApiError("invalid", f"{problem[0].upper()}{problem[1:]}.", "arguments") from None
    return body


def from_fields(model: type[M], fields: dict[str, Any]) -> M:
    """An error never quotes a value, which may be a secret."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
    for name in fields.keys() - model.model_fields.keys():
        advice = suggest(_shown(name), model.model_fields) if model.model_fields else "Remove it."
        raise ApiError("invalid", f"There is no such field. {advice}", _shown(name))
    problem = _ADVICE.get(first.get("ctx", {}).get("pattern", ""), first["msg"])
    raise ApiError("invalid", f"{problem}.", str(first["loc"][0]))


def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers disagree on which of two values counts, so a card could show the other one."""
    if len(fields := dict(pairs)) < len(pairs):
        [(twice, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ApiError("malformed", "This name is given twice. Give it once.", _shown(twice))
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=unique)


def _shown(name: str) -> str:
    return clip(scrub(storable(name[:1000])), 100)
