"""Posting our own sentences: notes, answers that only one person sees, and callers' messages."""

from contextlib import suppress
from functools import partial

from bot.conversation import api_runs, approver_questions
from bot.requests import session_threads
from bot.rules.titles import caller_name
from bot.text.redaction import scrub_and_clip
from handlers.outbox import layout, post_once
from handlers.outbox.outcomes import Job, Sent
from handlers.slack.client import CallRefusedError, SlackRefusedError
from handlers.slack.context import SlackContext
from handlers.views.pings import note_message
from store.records.base import Place
from store.records.notes import note
from store.records.outbox import PostEphemeral, PostNote, PostPrompt
from store.records.requests import Request, Status

SHOWN_LENGTH = 1500


async def post_note(context: SlackContext, entry: PostNote, job: Job) -> Sent:
    store, occasion = context.store, entry.occasion and f"note:{entry.occasion}"
    if await post_once.has_passed(store, occasion):
        return Sent()
    request = await store.get(Request, entry.about) if entry.about else None
    if entry.about and entry.timed and not (request and request.status is Status.PENDING):
        return Sent()
    if request and not entry.to.thread_ts:
        if entry.source and request.is_withdrawn and not request.copies:
            return Sent()  # Its card was never posted.
        entry = entry.evolve(to=await _under_its_card(context, request, entry.to))
    sent, veiled = Sent(), entry.note.for_outsiders()
    may_show = veiled == entry.note or (request and request.terms.show_in_shared_channels)
    if not may_show and await context.audience.has_outsiders(entry.to.channel):
        sent, entry = await _whole_by_dm(context, entry), entry.evolve(note=veiled)
    renderer = await context.renderer_for(entry.note, entry.ping)
    message = note_message(entry.note, entry.link, entry.offer, renderer)
    await post_once.post(context.slack, entry, message, again=job.again)
    await post_once.mark_passed(store, occasion)
    return sent


async def _under_its_card(context: SlackContext, request: Request, to: Place) -> Place:
    to = await session_threads.place_for(context.services, request, to)
    cards = (copy.ts for copy in request.copies if copy.channel == to.channel)
    return to.evolve(thread_ts=to.thread_ts or next(cards, None))


async def _whole_by_dm(context: SlackContext, entry: PostNote) -> Sent:
    """Bring a hidden note to the colleagues that it is meant for, or a question to the admins."""
    audience, services = context.audience, context.services
    readers = await audience.colleagues(entry.meant_for)
    if readers or not entry.asked_by:
        dms = [PostNote(to=Place(channel=who), note=entry.note, link=entry.to) for who in readers]
        return Sent(queued=dms)
    admins = await audience.colleagues(await services.admins())
    return Sent(partial(approver_questions.pass_to_admins, services, entry, admins))


async def whisper(context: SlackContext, entry: PostEphemeral) -> Sent:
    """Answer where they acted, or failing that in their DM. Outsiders can press buttons too."""
    veiled, place, user = entry.note.for_outsiders(), entry.place, entry.user
    if veiled != entry.note and place and await context.audience.is_outsider(user, place.channel):
        entry = entry.evolve(note=veiled)
    thread = entry.offer.thread if entry.offer else None
    body = note_message(entry.note, thread, entry.offer, context.renderer)
    with suppress(SlackRefusedError):
        if entry.url:
            await context.slack.respond(entry.url, body, replace=entry.replaces)
            return Sent()
        if place:
            where = {"channel": place.channel, "thread_ts": place.thread_ts}
            await layout.send(context.slack, "chat.postEphemeral", body, user=user, **where)
            return Sent()
    return Sent(queued=[PostNote(to=Place(channel=user), note=entry.note)])


async def post_prompt(context: SlackContext, entry: PostPrompt, job: Job) -> Sent:
    """Show an API caller's message in Slack, which gives its run a thread."""
    store, said = context.store, entry.said
    if not (run := await api_runs.current(store, entry.run, said.thread)):
        return Sent()
    author = "{who}, through {caller}," if said.verified_by else "{caller}, naming {who},"
    shown = note(
        (author if said.by else "{caller}") + " wrote:\n{text}",
        who=[said.by] if said.by else [],
        caller=caller_name(said.caller.name if said.caller else ""),
        text=scrub_and_clip(said.text, SHOWN_LENGTH),
    )
    if await context.audience.has_outsiders(run.place.channel):
        shown = shown.for_outsiders()
    try:
        channel, ts, _ = await post_once.post(
            context.slack,
            entry.evolve(to=run.place),
            context.renderer.message(shown),
            again=job.again,
        )
    except CallRefusedError as error:
        return Sent(partial(api_runs.prompt_refused, store, entry, error.code))
    place = Place(channel=channel, thread_ts=run.place.thread_ts or ts)
    return Sent(partial(api_runs.prompt_shown, store, entry, place))
