"""An approver's reply under their DM copy, on its way to the thread, and the answer's way back."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from bot.conversation.slack_threads import SlackThread
from bot.requests import posted_cards
from bot.requests.form_checks import LOOK_UP_TIME
from bot.requests.steps import add_step
from bot.requests.unread import conversation_of, secrets_around
from bot.rules import remarks
from bot.rules.step import Step, note_on
from bot.services import Services
from bot.text import mentions
from bot.text.redaction import scrub_and_clip
from store.change import Change
from store.records.activity import Line, Question
from store.records.base import Place
from store.records.messages import IncomingMessage
from store.records.notes import Public, note
from store.records.outbox import PostEphemeral, PostNote
from store.records.request_indexes import waiting_for
from store.records.requests import Request, Status

LENGTH = 2000
_KEPT = 20
_RETIRED = note("That request has been retired, so I could not pass your message on.")
_ASKS = "{who} {does} about {it}:\n{words}\nAn answer in its thread goes back to them."
_ONLY_BUTTONS = "What you type counts as no decision: to approve or deny, press the card's button."
_FEW_WORDS = 4
_LOOKED_AT = 50
_AS_AN_ADMIN = "No requester can be sent this question, so it comes to you as an admin.\n"
_NOBODY = note(
    "Your question reached nobody. It is hidden in its thread, which outsiders may read, and "
    "there is no requester or other admin of this organisation to send it to."
)


async def pass_question_on(
    services: Services, change: Change, said: IncomingMessage, copy_of: tuple[str, str]
) -> None:
    """Post a reply under a copy in the request's thread, where it counts as someone writing."""
    asker = said.by or ""
    if not (shown := await posted_cards.load(services.store, *copy_of)):
        change.push(PostNote(to=said.place, note=_RETIRED))
        return
    waiting = (one for one in shown.requests if one.status is Status.PENDING)
    request = next(waiting, shown.requests[0])
    there = await SlackThread.load(services, conversation_of(request))
    words = await _to_pass_on(services, request, said.text)
    notified = [who for who in request.requesters if who != asker]
    asked = note_on(
        request,
        "{them}: " + _ASKS if notified else _ASKS,
        them=notified,
        who=[asker],
        does=Public("asks" if "?" in words else "writes"),
        words=words,
    )
    post = PostNote(to=there.place, note=asked, about=request.id, asked_by=asker)
    change.push(post.evolve(ping=notified, meant_for=notified))
    done = "I have passed that on, and will bring the answer here."
    if request.status is Status.PENDING:
        done += f" {_ONLY_BUTTONS}"
        told = request.questioners | {asker: said.place}
        add_step(change, Step.of(request, there.now).set(questioners=told))
    if said.files or said.quotes:
        done += " Files and forwards are not passed on."
    change.push(PostEphemeral(user=asker, place=said.place, note=note(done)))
    there.add(Line(ts=said.given_ts, author=asker, text=words, relayed=True, at=there.now))
    question = Question(by=asker, request=request.id, place=said.place, at=there.now)
    others = [other for other in there.activity.questions if other.by != asker]
    there.activity = there.activity.evolve(questions=[*others, question][-_KEPT:])
    there.save(change)


async def pass_to_admins(
    services: Services, post: PostNote, admins: Sequence[str], change: Change
) -> None:
    """Send the admins a question that is hidden from all its requesters, and let them answer."""
    others = [who for who in admins if who != post.asked_by]
    if not others:
        change.push(PostNote(to=Place(channel=post.asked_by), note=_NOBODY))
        return
    whole = post.note.evolve(template=_AS_AN_ADMIN + _ASKS)
    for admin in others:
        change.push(PostNote(to=Place(channel=admin), note=whole, link=post.to))
    there = await SlackThread.load(services, post.to)
    questions = [
        question.evolve(passed_to=others) if question.by == post.asked_by else question
        for question in there.activity.questions
    ]
    there.activity = there.activity.evolve(questions=questions)
    there.save(change)


async def pass_answer_back(
    services: Services,
    change: Change,
    here: SlackThread,
    line: Line,
    *,
    direct: bool,
    mentions_bot: bool,
) -> list[str]:
    """Copy a requester's line to each approver who waits for an answer, and return those.

    One that mentions the bot may be a new instruction, so it goes only where a card quotes it too.
    """
    questions = list(here.activity.questions)
    found = await services.store.get_many(Request, {question.request for question in questions})
    requests, reached = {request.id: request for request in found}, []
    public = here.activity.public
    for position, question in enumerate(questions):
        request = requests.get(question.request)
        if not request or (mentions_bot and not remarks.can_take(request, line.author)):
            continue
        if _answers(line, question, request, direct=direct, public=public):
            words = await _to_pass_on(services, request, line.text)
            answer = note("{who} answers:\n{words}", who=[line.author], words=words)
            change.push(PostNote(to=question.place, note=answer))
            questions[position] = question.evolve(answered=True)
            reached.append(question.by)
    if reached and (direct or tuple(questions) != here.activity.questions):
        also = "The agent will read it too." if mentions_bot else "Mention me if it is for me."
        told = note(f"I have passed that on to {{who}}. {also}", who=reached)
        change.push(PostEphemeral(user=line.author, place=here.place, note=told))
    here.activity = here.activity.evolve(questions=questions)
    return reached


async def point_to_buttons(
    services: Services, change: Change, here: SlackThread, line: Line
) -> None:
    """Tell an approver, once, that a few words in the thread decide nothing."""
    if _is_curt(line.text) and line.author not in here.activity.hinted:
        waiting = await services.store.get_many(Request, here.thread.batch)
        if any(
            one.status is Status.PENDING and line.author in one.routing.asked for one in waiting
        ):
            here.activity = here.activity.evolve(hinted=(*here.activity.hinted, line.author))
            change.push(PostEphemeral(user=line.author, place=here.place, note=note(_ONLY_BUTTONS)))


async def pointer_to_card(services: Services, said: IncomingMessage) -> list[PostEphemeral]:
    """The same for a few words in their DM, beside the card, which only the agent would hear."""
    if not (said.by and said.direct and _is_curt(said.text)):
        return []
    indexes = [waiting_for(who) for who in {said.by, *services.policy.principals()}]
    rows = await services.store.page(indexes, count=_LOOKED_AT, backwards=True)
    for request in await services.store.get_many(Request, dict(rows)):
        if said.by in request.routing.asked:
            told = note_on(request, f"{{it}} still waits for you. {_ONLY_BUTTONS}")
            return [PostEphemeral(user=said.by, place=said.private_place, note=told)]
    return []


def _is_curt(text: str) -> bool:
    return len(text.split()) <= _FEW_WORDS and "?" not in text


def _answers(
    line: Line, question: Question, request: Request, *, direct: bool, public: bool
) -> bool:
    """Whether the line is for the approver: any while the request waits, and else the first.

    If nobody is the requester, anyone may answer, so only the first leaves a private channel.
    """
    if line.author == question.by or line.by_app:
        return False
    if request.requesters and line.author not in (*request.requesters, *question.passed_to):
        return False
    if request.status is Status.PENDING and (request.requesters or public):
        return True
    # In a DM an answer is kept from the agent, so a decision ends the questions that it overtook.
    overtaken = direct and request.decision is not None and request.decision.at > question.at
    return not (question.answered or overtaken)


async def _to_pass_on(services: Services, request: Request, text: str) -> str:
    """Masked, with names for mentions. An answer is passed on before its ack, so this is brief."""
    words = scrub_and_clip(text, LENGTH, await secrets_around(services.store, [request]))
    names: dict[str, str] = {}
    with suppress(TimeoutError):
        async with asyncio.timeout(LOOK_UP_TIME.total_seconds() / 2):
            names = await services.directory.names(mentions.mentioned_in(words))
    return mentions.as_text(words, names)
