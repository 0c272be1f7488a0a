"""When a repeated call is refused without troubling anyone.

A model that is told no often asks again at once. So a call that was denied or cancelled, that
expired, or whose outcome is unknown goes straight back to it, until a person next instructs it.
We see no instructions in an API caller's session, so there a denial holds until a person lifts it.
"""

import hashlib
import hmac
from collections.abc import Sequence

from bot.rules.execution import canonical_json
from bot.rules.step import Context, Refusal, Step, note_on, refuse
from store.records.actions import RequestAction
from store.records.asks import Arguments, Ask
from store.records.calls import Call
from store.records.requests import Request, Status
from store.records.terms import Terms
from store.records.threads import Thread

_NOT_TO_REPEAT = (Status.DENIED, Status.EXPIRED, Status.CANCELLED, Status.UNKNOWN)
_MOST_PARTS = 20
_COMMENTS = frozenset(("description", "instruction", "justification", "explanation"))
"""What a model says of its command or its edit, and words anew each time."""


def digest(ask: Ask) -> str:
    """A name that is equal for the same tool with the same arguments and details."""
    return _digest(ask, ask.arguments)


def _digest(ask: Ask, arguments: Arguments) -> str:
    call = f"{ask.tool} {canonical_json(arguments)}"
    details = ask.details | ({"folder": ask.workspace.folder} if ask.workspace else {})
    if details:  # A grant rests on this one, so it is too long to find a twin for.
        return hashlib.sha256(f"{call} {canonical_json(details)}".encode()).hexdigest()
    return hashlib.sha256(call.encode()).hexdigest()[:16]


def remember(thread: Thread, ended: Sequence[Request]) -> Thread:
    """Note which of these calls must not be repeated, both as edited and as the model made them."""
    refused = [request for request in ended if request.status in _NOT_TO_REPEAT]
    digests = [digest(one.ask) for one in refused] + [
        one.ruling.edit.digest for one in refused if one.ruling.edit
    ]
    return thread.evolve(refused=tuple(dict.fromkeys((*thread.refused, *digests))))


def is_refused(thread: Thread, ask: Ask) -> bool:
    return digest(ask) in thread.refused


def digest_in_session(ask: Ask, secret: bytes) -> str:
    """Like `digest`, but other attachments make another call, and other comments do not."""
    idle = _COMMENTS.intersection(ask.arguments)
    idle = idle - ask.roles.arguments if idle and ask.roles else frozenset()
    arguments = {name: value for name, value in ask.arguments.items() if name not in idle}
    parts = [_digest(ask, arguments), *(one.sha256 for one in ask.attachments)]
    return hmac.digest(secret, " ".join(parts).encode(), "sha256").hex()[:24]


def digests_of_parts(call: Call, terms: Terms, secret: bytes) -> tuple[str, ...]:
    """For `Origin.part_digests`, so that a no holds whatever harmless commands stand around it.

    There are none unless all that asks is a command which means the same wherever it stands.
    """
    ask, spans = call.ask, {part.span for part in terms.parts}
    if not (call.facts and ask.roles and terms.action == "ask" and 0 < len(spans) <= _MOST_PARTS):
        return ()
    asked = [one for one in call.facts.commands if one.span in spans and not one.is_inner]
    if {one.span for one in asked if one.cover} != spans:
        return ()
    # An exact cover has the command's input too, and any cover has its folder.
    each = sorted({f"{one.cover} {[word.text for word in one.words]}" for one in asked})
    groups = dict.fromkeys([tuple(each), *((one,) for one in each)])  # Together, then singly.
    rest = {name: value for name, value in ask.arguments.items() if name != "timeout"}
    return tuple(
        digest_in_session(ask.evolve(arguments=rest | {ask.roles.command: [[*group]]}), secret)
        for group in groups
    )


def objection(request: Request, denied: Request) -> str:
    """Why a session's call gets no card, given its last denial. A rule's holds while it denies."""
    said = f"The same call was denied in this session ({denied.id}), so nobody was asked again."
    if request.terms.action == "deny":
        return f"{request.terms.reason} {said}"
    if not (denied.decision and denied.bars_repeats):
        return ""
    reason = denied.decision.reason and f" The reason was: {denied.decision.reason}"
    return f"{said} A person can lift that on its card.{reason}"


def lift(step: Step, action: RequestAction, context: Context) -> Step | Refusal:
    """Let the session ask again. That approves nothing."""
    request = step.request
    if not (request.decision and request.bars_repeats):
        return refuse("{it} keeps no call from being asked for again.", request)
    may = action.by in (*request.requesters, *request.decision.by) or context.is_admin(action.by)
    if not may:
        return refuse(
            "Only whoever asked for {id} or denied it, or an admin, can do that.", request
        )
    told = note_on(request, "The call of {it} may be asked for again. It still needs a yes.")
    step = step.set_run(lifted_by=action.by, lifted_at=step.now)
    return step.audit("lifted", action.by).tell_actor(told)
