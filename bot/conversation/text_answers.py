"""An instruction as the answer to the one text question that waits. It is never an approval."""

from collections.abc import Sequence

from bot.requests import decisions
from bot.requests.judging import Judging
from bot.rules.step import Refusal
from bot.rules.votes import card_version
from bot.services import Services
from store.change import Change, Lease
from store.records.actions import RequestAction
from store.records.messages import IncomingMessage
from store.records.notes import note
from store.records.outbox import PostEphemeral
from store.records.requests import Request, Status

_ONLY_TEXT = note("I gave the agent your words as the answer. Files and forwards cannot go along.")


async def answer(
    services: Services, lease: Lease, said: IncomingMessage, requests: Sequence[Request]
) -> Change | None:
    """The change in which the message answers, or None if it cannot, as Answer would judge it."""
    waiting = [request for request in requests if request.status is Status.PENDING]
    questions = [one for one in waiting if one.ask.kind == "question" and one.ask.takes_text]
    if not (len(questions) == 1 and said.by and said.ts):
        return None
    (question,) = questions
    if not said.received_at or said.received_at < question.opened_at:
        return None  # It was written before the question.
    change = Change().finish(lease)
    action = RequestAction(
        verb="answer",
        by=said.by,
        subject=question.id,
        seen=card_version(question),
        place=said.place,
        arguments={"answer": said.text},
    )
    verdict = await decisions.decide(Judging(services, services.rosters(), change), action)
    if isinstance(verdict, Refusal):
        return None
    for told in filter(None, [verdict, _ONLY_TEXT if said.files or said.quotes else None]):
        change.push(PostEphemeral(user=said.by, place=said.place, note=told))
    return change
