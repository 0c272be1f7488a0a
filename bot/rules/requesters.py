"""Who counts as having asked for what an agent does in a thread.

Everyone who has instructed it since a person last approved a call there, because any of their words
may be what led to the next call.
"""

from collections.abc import Sequence

from store.records.requests import Request, Requester
from store.records.threads import Thread


def instructed(thread: Thread, by: str | None, words: str) -> Thread:
    """The thread with a new instruction as its latest."""
    if thread.approved:
        thread = forgotten(thread)
    known = list(thread.earlier)
    if thread.requester:
        known.append(Requester(user=thread.requester, words=thread.words))
    return thread.evolve(
        requester=by,
        words=words,
        earlier=[one for one in known if one.user != by],
        heard_from=tuple(dict.fromkeys((*thread.heard_from, by))) if by else thread.heard_from,
    )


def with_answers(thread: Thread, settled: Sequence[Request]) -> Thread:
    """The thread with each answer to a text question as an instruction, also one from a form."""
    for request in settled:
        words = str((request.reply or {}).get("answer") or "")
        if words and request.ask.takes_text and request.decision:
            for by in request.decision.by:
                thread = instructed(thread, by, words)
    return thread


def answered(thread: Thread, ended: Sequence[Request]) -> Thread:
    """The thread once the agent has been told how these requests ended.

    A reason, an answer or an edit is text that it reads, like any other.
    """
    authors = [one.edit.by for one in ended if one.edit]
    for request in ended:
        if request.decision and (request.decision.reason or request.reply):
            authors += request.decision.by
    return thread.evolve(
        approved=thread.approved or any(one.is_approved_by_a_person for one in ended),
        heard_from=tuple(dict.fromkeys((*thread.heard_from, *authors))),
    )


def forgotten(thread: Thread) -> Thread:
    """The thread with no requesters."""
    return thread.evolve(
        requester=None, words="", earlier=(), heard_from=(), files=(), approved=False
    )
