"""Showing an API caller's message in Slack, which gives its run a thread."""

from bot.conversation import api_prompts, api_runs
from bot.rules.titles import caller_name
from bot.text.redaction import scrub_and_clip
from bot.worker import finish
from handlers.outbox import post_once
from handlers.slack.client import TOKEN_ERRORS, SlackRefusedError
from handlers.slack.context import SlackContext
from store.change import Lease
from store.records.base import Place
from store.records.notes import note
from store.records.outbox import PostPrompt

SHOWN_LENGTH = 1500


async def post_prompt(context: SlackContext, entry: PostPrompt, lease: Lease) -> None:
    store, said = context.store, entry.said
    if not (run := await api_runs.current(store, entry.run, said.thread)):
        return await finish(store, lease)
    shown = note(
        "{who}, through {caller}, wrote:\n{text}" if said.by else "{caller} wrote:\n{text}",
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
            again=lease.attempt > 1,
        )
    except SlackRefusedError as error:
        if error.code in TOKEN_ERRORS:
            raise
        return await api_prompts.fail(store, lease, entry, error.code)
    place = Place(channel=channel, thread_ts=run.place.thread_ts or ts)
    return await api_runs.record_prompt(store, lease, entry, place)
