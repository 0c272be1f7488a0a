"""Showing an API caller's message in Slack, which gives its run a thread."""

from bot import api_runs
from bot.rules.naming import signature
from bot.rules.redaction import scrub
from handlers import posting
from handlers.kit import Kit
from handlers.slack import TOKEN_ERRORS, SlackRefusedError
from store.base import Place
from store.change import Change, Lease
from store.entries import PostPrompt
from store.notes import clip, note

SHOWN_LENGTH = 1500


async def post_prompt(kit: Kit, entry: PostPrompt, lease: Lease) -> None:
    store, said = kit.store, entry.said
    if not (run := await api_runs.current(store, entry.run, said.thread)):
        return await store.commit(Change().finish(lease))
    shown = note(
        "{who}, through {caller}, wrote:\n{text}" if said.by else "{caller} wrote:\n{text}",
        who=[said.by] if said.by else [],
        caller=signature(said.caller),
        text=clip(scrub(said.text), SHOWN_LENGTH),
    )
    try:
        channel, ts, _ = await posting.post(
            kit.slack, entry.but(to=run.place), kit.look.message(shown), again=lease.attempt > 1
        )
    except SlackRefusedError as error:
        if error.code in TOKEN_ERRORS:
            raise
        why = (
            f"Slack would not take a message in {run.place.channel} ({error.code}). Check the ID "
            "and invite the bot; then delete this run, or use a new key."
        )
        change = Change().finish(lease)
        api_runs.note_turn(change, run, store.clock(), error=why)
        return await store.commit(change)
    place = Place(channel=channel, thread_ts=run.place.thread_ts or ts)
    return await api_runs.record_prompt(store, lease, entry, place)
