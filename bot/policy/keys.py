"""Every key of a policy. The loader and the JSON Schema both work from these tables."""

from functools import partial
from typing import get_args

from bot.policy import values
from bot.policy.forms import COUNT, FLAG, Key, Keys, one_or_list, ref, text, word_or
from bot.policy.hours import read_hours
from bot.policy.model import AUDIENCES, Listen, ThreadContext
from store.records.terms import RuleAction

ACTIONS: tuple[RuleAction, ...] = get_args(RuleAction)
_TOOLS = one_or_list(text("A name, or a pattern with * or ?."))
_PATHS = one_or_list(text("A pattern such as .env*, ./src/** or ~/.ssh/**."))
_LIMIT = word_or("never", ref("duration"))


def _choice(meaning: str, words: tuple[str, ...]) -> Key:
    return Key(meaning, {"enum": list(words)}, partial(values.read_choice, choices=words))


CALL: Keys = {"call": Key("A function that returns who to ask.", ref("function"), required=True)}
RUNG: Keys = {
    "after": Key("Counted from the opening of the stage.", ref("duration"), required=True),
    "to": Key("Who is added.", ref("people"), required=True),
}
STAGE: Keys = {
    "approvers": Key("Who is asked.", ref("people")),
    "silent": Key("Who may answer too, but is never pinged.", ref("people")),
    "quorum": Key("How many must approve.", COUNT),
    "escalate": Key(
        "Who else is asked, and after how long.", word_or("never", one_or_list(ref("rung")))
    ),
}
DEFAULTS: Keys = {
    **STAGE,
    "stages": Key(
        "Groups of approvers who must agree, one after another.", one_or_list(ref("stage"))
    ),
    "remind": Key(
        "Gaps between reminders; the last repeats.", word_or("never", one_or_list(ref("duration")))
    ),
    # What is allowed must also start, or be claimed, in this time.
    "expire": Key("How long a request stays open.", _LIMIT, actions=("ask", "allow")),
    "self_approval": Key(
        "Whether requesters may approve; earlier lets all but the last.",
        word_or("earlier", FLAG),
        values.read_self_approval,
    ),
    "strict": Key("Whether only the people whom it names can say yes, and no admin.", FLAG),
    "ping": Key(
        "How many of a group are pinged at a time.", word_or("all", COUNT), values.read_ping
    ),
    "hours": Key("When the request's clocks run.", word_or("always", ref("hours")), read_hours),
    "channel": Key(
        "The ID of the channel that gets the card.",
        text(pattern="^(<#)?[CG][A-Z0-9]+"),
        values.read_channel,
        actions=ACTIONS,
    ),
    "show_in_shared_channels": Key(
        "Whether outsiders in a Slack Connect channel see the whole card.",
        FLAG,
        values.read_flag,
        actions=ACTIONS,
    ),
    "redact": Key(
        "What to mask.",
        one_or_list(text("An argument's name, or a path such as payee.iban.")),
        actions=ACTIONS,
    ),
    "preview": Key(
        "A function that fetches facts for the card.", ref("function"), values.read_function
    ),
    "edit": Key("Whether an approver may change the arguments.", FLAG, values.read_flag),
    "grant": Key("Offer to approve for this long in the thread.", _LIMIT, values.read_limit),
}
"""A key with a reader fills the field of `Terms` that has its name."""
RULE: Keys = {
    "tool": Key("The tools that it covers.", _TOOLS, actions=ACTIONS),
    "run": Key(
        "The commands that it covers.",
        one_or_list(text("A command's first words, or read-only.")),
        actions=ACTIONS,
    ),
    "read": Key("The paths whose reading it covers.", _PATHS, actions=ACTIONS),
    "write": Key("The paths whose writing it covers.", _PATHS, actions=ACTIONS),
    "when": Key(
        "A CEL condition over args, tool, requester(s), caller, job, channel, now and facts.",
        {"type": ["string", "boolean"]},
        actions=ACTIONS,
    ),
    "action": Key("The default is ask.", {"enum": list(ACTIONS)}, actions=ACTIONS),
    "name": Key("What cards and the audit trail call this rule.", text(), actions=ACTIONS),
    "reason": Key(
        "Why a deny rule denies, for the model and the thread.", text(), actions=("deny",)
    ),
    "limits": Key(
        "How much it may approve. A call that would pass one goes on to the next rule.",
        one_or_list(ref("limit")),
        actions=("allow", "ask"),
    ),
    "supersedes": Key(
        "A new request withdraws the older ones with the same value of this, such as args.env.",
        one_or_list(text()),
        actions=("allow", "ask"),
    ),
    "quiet": Key(
        "Whether an allow rule leaves no line in the thread.",
        FLAG,
        values.read_flag,
        actions=("allow",),
    ),
    "trust_thread": Key(
        "Whether an allow rule holds whoever wrote what the agent has read.",
        FLAG,
        values.read_flag,
        actions=("allow",),
    ),
    **DEFAULTS,
}
ROLES: Keys = {
    "command": Key("The argument with a command for bash.", text()),
    "script": Key("The argument with a command for another shell.", text()),
    "folder": Key("The argument with the folder that it runs in.", text()),
    "read": Key("The arguments with paths that are read.", one_or_list(text())),
    "search": Key("The arguments with folders that are read whole.", one_or_list(text())),
    "write": Key("The arguments with paths that are written.", one_or_list(text())),
    "content": Key("The argument with all that the file will hold.", text()),
    "old": Key("The argument with the text that is replaced.", text()),
    "new": Key("The argument with what replaces it.", text()),
    "edits": Key("The argument with a list of edits, each with old and new.", text()),
    "patch": Key("The argument with a unified diff.", text()),
}
READ_ONLY: Keys = {
    "add": Key(
        "Commands, each with the flags and operands that may follow it.",
        one_or_list({"type": ["string", "object"]}),
    ),
    "remove": Key("Commands, or a command with one of its flags.", one_or_list(text())),
}
TOP: Keys = {
    "admins": Key(
        "Who administers nodgate, and is asked last.", one_or_list(ref("principal")), required=True
    ),
    "talk": Key(
        "Who may talk to the bot. The default is members.",
        one_or_list({"anyOf": [{"enum": list(AUDIENCES)}, ref("principal")]}),
    ),
    "listen": _choice(
        "Which messages in its threads the bot answers. The default is auto.", get_args(Listen)
    ),
    "context": _choice(
        "Whether the agent reads the rest of a thread. The default is thread.",
        get_args(ThreadContext),
    ),
    "api_tools": Key("Tools that only the HTTP API asks about.", _TOOLS),
    "callers": Key(
        "Who may use the HTTP API, what for, where and for whom.",
        {"type": "object", "additionalProperties": {"anyOf": [ref("caller"), {"type": "null"}]}},
    ),
    "tools": Key(
        "Declares shell and file tools, by name or pattern.",
        {"type": "object", "additionalProperties": ref("roles")},
    ),
    "read_only": Key("Changes the table behind run: read-only.", ref("read_only")),
    "defaults": Key("Fills in rules, and serves calls that no rule matches.", ref("defaults")),
    "rules": Key("The first rule that matches a call decides.", one_or_list(ref("rule"))),
}
"""A key with a reader fills the field of `Policy` that has its name."""
