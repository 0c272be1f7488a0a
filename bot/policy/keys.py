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
    "tool": Key("The tools that it covers.", _TOOLS, required=True, actions=ACTIONS),
    "when": Key(
        "A CEL condition over args, tool, requester, requesters and channel.",
        {"type": ["string", "boolean"]},
        actions=ACTIONS,
    ),
    "action": Key("The default is ask.", {"enum": list(ACTIONS)}, actions=ACTIONS),
    "name": Key("What cards and the audit trail call this rule.", text(), actions=ACTIONS),
    "reason": Key(
        "Why a deny rule denies, for the model and the thread.", text(), actions=("deny",)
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
    "defaults": Key("Fills in rules, and serves calls that no rule matches.", ref("defaults")),
    "rules": Key("The first rule that matches a call decides.", one_or_list(ref("rule"))),
}
"""A key with a reader fills the field of `Policy` that has its name."""
