"""What an agent asks of people, in terms that are free of the framework."""

from typing import Literal

from pydantic import Field, JsonValue

from store.records.attachments import Attachment
from store.records.base import Frozen
from store.records.facts import Roles, Workspace

Arguments = dict[str, JsonValue]


class Ask(Frozen):
    key: str = ""
    """The runner's name for this ask; unique within its thread."""
    kind: Literal["approval", "question", "consent"] = "approval"
    tool: str
    description: str = ""
    arguments: Arguments = Field(default_factory=dict)
    """What will run: validated, with the function's defaults filled in."""
    details: dict[str, str] = Field(default_factory=dict)
    """What else an API caller says decides what runs, such as its folder or its command."""
    roles: Roles | None = None
    """Set for a shell or a file tool, by its caller or by the policy."""
    workspace: Workspace | None = None
    attachments: tuple[Attachment, ...] = ()
    secret: tuple[str, ...] = ()
    """The arguments, at any depth, that the tool itself declares to be secret."""
    server: str = ""
    """The MCP server or hosted service that runs the tool, and fills in what is left out."""
    form: Arguments | None = None
    """A JSON Schema object: the tool's parameters for an approval, the answer for a question."""
    warning: str = ""
    """What the approver should know first, such as a policy violation."""
    link: str = ""
    """Where to give consent. Only the requester may see it."""
    takes_text: bool = False
    """Whether a question's whole answer is one piece of text, so that a message can give it."""
    auto_approved: bool = False
    """The agent's own `auto_approval_rules` let it pass, so it needs no card."""
    identity: str = ""
    """If its agent has no name: a digest of the agent's file name and of the tool's code."""
    invalid: str = ""
    """Why the call cannot run. Such an ask goes back to the model and troubles no person."""
