"""An instruction as the answer to the one text question that waits. It is never an approval."""

from collections.abc import Sequence

from bot.approvals import decisions
from bot.approvals.judging import Judging
from bot.rules.opening import Evaluation
from bot.rules.step import Refusal
from bot.rules.votes import card_version
from bot.services import Services
from store.change import Change, Lease
from store.records.actions import RequestAction
from store.records.asks import Ask
from store.records.messages import IncomingMessage
from store.records.notes import note
from store.records.outbox import PostEphemeral
from store.records.requests import Request, Status
from store.records.threads import Thread

ONLY_TEXT = note("I gave the agent your words as the answer. Files and forwards cannot go along.")


async def answer(
    services: Services, lease: Lease, said: IncomingMessage, requests: Sequence[Request]
) -> Change | None:
    """The change in which the message answers, or None if it cannot, as Answer would judge it."""
    question = _only_question(requests)
    if not (question and said.by and said.ts):
        return None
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
    for told in filter(None, [verdict, ONLY_TEXT if said.files or said.quotes else None]):
        change.push(PostEphemeral(user=said.by, place=said.place, note=told))
    return change


def bare_prompt(ruled: Sequence[Evaluation], thread: Thread) -> Ask | None:
    """The turn's only ask, if it just wants the requester's next message, as a handoff's does.

    That is how any conversation rests, so it gets no request, card, reminder or deadline.
    """
    if len(ruled) != 1 or ruled[0].terms.action != "ask":
        return None
    ask, stages = ruled[0].ask, ruled[0].terms.stages
    is_bare = ask.kind == "question" and ask.takes_text and not (ask.description or ask.arguments)
    for_requester = all(set(stage.approvers) == {thread.requester} for stage in stages)
    return ask if is_bare and for_requester else None


def _only_question(requests: Sequence[Request]) -> Request | None:
    waiting = [request for request in requests if request.status is Status.PENDING]
    questions = [one for one in waiting if one.ask.kind == "question" and one.ask.takes_text]
    return questions[0] if len(questions) == 1 else None
