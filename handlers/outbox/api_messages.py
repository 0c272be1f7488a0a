"""Showing an API caller's message in Slack, which gives its run a thread."""

from functools import partial

from bot.conversation import api_prompts, api_runs
from bot.rules.titles import caller_name
from bot.text.redaction import scrub_and_clip
from handlers.outbox import post_once
from handlers.outbox.outcomes import Job, Sent
from handlers.slack.client import TOKEN_ERRORS, SlackRefusedError
from handlers.slack.context import SlackContext
from store.records.base import Place
from store.records.notes import note
from store.records.outbox import PostPrompt

SHOWN_LENGTH = 1500


async def post_prompt(context: SlackContext, entry: PostPrompt, job: Job) -> Sent:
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
    except SlackRefusedError as error:
        if error.code in TOKEN_ERRORS:
            raise
        return Sent(partial(api_prompts.fail, store, entry, error.code))
    place = Place(channel=channel, thread_ts=run.place.thread_ts or ts)
    return Sent(partial(api_prompts.record, store, entry, place))
