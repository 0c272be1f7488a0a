"""All that people can do with a button, a form or a command."""

from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from bot.requests import absences, floods, logins, pause, revoke
from bot.requests.judging import Judging, Verdict
from bot.rules import admin, grants, repeated_calls, votes
from bot.rules.step import Context, Refusal, Step
from store.records.actions import (
    AbsenceAction,
    Action,
    BatchAction,
    FloodAction,
    PauseAction,
    RequestAction,
    RevokeAction,
)
from store.records.logins import LoginAction

Rule = Callable[[Step, RequestAction, Context], Step | Refusal]


@dataclass(frozen=True)
class Verb:
    kind: type[Action]
    rule: Rule | None = None
    """What it does to a request. That of an edit is made anew each time."""
    _: KW_ONLY
    judge: Callable[[Judging, Any], Awaitable[Verdict]] | None = None
    """What it does, if it is about something else."""
    admins_only: bool = False
    """Nobody else's action reaches its `judge`."""
    button: bool = False
    """A button whose action ID is the verb does it."""
    form: bool = False
    """A button whose action ID is `open_VERB` opens a form for it."""
    yes: bool = False
    """It counts only from a view that showed all there is to read."""
    no: bool = False
    """Once it is stored, no yes may overtake it."""
    rota: bool = False
    """Its outcome depends on who is on call."""
    slow: bool = False
    """It runs the user's code, looks a person up or does much, for which an ack cannot wait."""


VERBS = {
    "approve": Verb(RequestAction, votes.approve, button=True, yes=True, rota=True),
    "grant": Verb(RequestAction, grants.give, button=True, yes=True, rota=True),
    "edit": Verb(RequestAction, form=True, yes=True, rota=True, slow=True),
    "answer": Verb(RequestAction, votes.approve, form=True, rota=True),
    "deny": Verb(RequestAction, votes.deny, button=True, form=True, no=True, rota=True),
    "cancel": Verb(RequestAction, admin.cancel, button=True, no=True),
    "escalate": Verb(RequestAction, admin.escalate, rota=True),
    "reassign": Verb(RequestAction, admin.reassign),
    "override_approve": Verb(RequestAction, admin.override),
    "override_deny": Verb(RequestAction, admin.override, no=True),
    "mark_done": Verb(RequestAction, admin.mark, button=True),
    "mark_failed": Verb(RequestAction, admin.mark, button=True),
    "lift": Verb(RequestAction, repeated_calls.lift, button=True),
    "approve_all": Verb(BatchAction, votes.approve, button=True, yes=True, rota=True),
    "deny_all": Verb(BatchAction, votes.deny, button=True, no=True, rota=True),
    "cancel_all": Verb(BatchAction, admin.cancel, button=True, no=True),
    "cancel_flood": Verb(
        FloodAction, judge=floods.cancel_all, admins_only=True, button=True, no=True, slow=True
    ),
    "revoke": Verb(RevokeAction, judge=revoke.revoke_grant, button=True, no=True),
    "confirm_login": Verb(LoginAction, judge=logins.confirm, slow=True),
    "revoke_login": Verb(LoginAction, judge=logins.revoke),
    "pause": Verb(PauseAction, judge=pause.pause, admins_only=True, no=True),
    "narrow": Verb(PauseAction, judge=pause.narrow, admins_only=True),
    "resume": Verb(PauseAction, judge=pause.resume, admins_only=True),
    "away": Verb(AbsenceAction, judge=absences.go_away, slow=True),
    "back": Verb(AbsenceAction, judge=absences.come_back),
}


def action_of(verb: str, **known: Any) -> Action:
    """Make the action for a verb, from as much of what is known as that verb uses."""
    kind = VERBS[verb].kind
    used = {name: value for name, value in known.items() if name in kind.model_fields}
    return kind(verb=verb, **used)
