"""Who counts as having asked for what an agent does in a thread.

Everyone who has instructed it since a person last approved a call there, because any of their words
may be what led to the next call.
"""

from collections.abc import Sequence

from store.records.activity import Stop, order
from store.records.requests import Request, Requester
from store.records.threads import Thread


def instructed(thread: Thread, by: str | None, words: str) -> Thread:
    """The thread with a new instruction as its latest."""
    if thread.approved:
        thread = forgotten(thread).evolve(authors=authors(thread))
    known = list(thread.earlier)
    if thread.requester:
        last = Requester(user=thread.requester, words=thread.words)
        known.append(last.evolve(is_merely_named=thread.is_merely_named))
    return thread.evolve(
        requester=by,
        words=words,
        earlier=[one for one in known if one.user != by],
        heard_from=tuple(dict.fromkeys((*thread.heard_from, by))) if by else thread.heard_from,
    )


def with_answers(thread: Thread, settled: Sequence[Request], stops: Sequence[Stop]) -> Thread:
    """Anyone who answers the agent's question in its form counts as a requester.

    Nobody is replaced by that. A stop that someone wrote before they answered did not count,
    and must not now.
    """
    for request in settled:
        if not (request.decision and (words := _text_answer(request))):
            continue
        new = [by for by in request.decision.by if by not in thread.requesters]
        answered_at = request.decision.at.timestamp()
        idle = [stop.ts for stop in stops if stop.by in new and order(stop.ts) < answered_at]
        thread = thread.evolve(
            earlier=(*thread.earlier, *(Requester(user=by, words=words) for by in new)),
            spent_stops=(*thread.spent_stops, *idle),
        )
    return thread


def _text_answer(request: Request) -> str:
    return str((request.run.reply or {}).get("answer") or "") if request.ask.takes_text else ""


def answered(thread: Thread, ended: Sequence[Request]) -> Thread:
    """The thread once the agent has been told how these requests ended.

    A reason, an answer or an edit is text that it reads, like any other. What an answer asks for
    has not been approved yet, so the list of requesters goes on past the next instruction.
    """
    writers = [one.ruling.edit.by for one in ended if one.ruling.edit]
    for request in ended:
        if request.decision and (request.decision.reason or request.run.reply):
            writers += request.decision.by
    approved = thread.approved or any(one.is_approved_by_a_person for one in ended)
    return thread.evolve(
        approved=approved and not any(map(_text_answer, ended)),
        heard_from=tuple(dict.fromkeys((*thread.heard_from, *writers))),
    )


def authors(thread: Thread) -> tuple[str, ...]:
    """Everyone whose text or files the agent remembers."""
    return tuple(dict.fromkeys((*thread.authors, *thread.heard_from)))


def forgotten(thread: Thread) -> Thread:
    """The thread with no requesters."""
    return thread.evolve(
        requester=None, words="", earlier=(), heard_from=(), files=(), approved=False
    )
