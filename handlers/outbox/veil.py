"""What becomes of a note or a reply that people of another organisation may read."""

from collections.abc import Sequence

from handlers.slack.context import SlackContext
from store.change import Change, Lease
from store.database import Store
from store.records.base import Place
from store.records.entries import Entry
from store.records.outbox import Post, PostEphemeral, PostNote, PostReply
from store.records.requests import Request

_HIDDEN = "_Outsiders may read this channel, so the agent's reply is hidden here._"
_BY_DM = " _It goes by DM to whoever asked._"


async def note(context: SlackContext, entry: PostNote) -> tuple[PostNote, list[Post]]:
    """Return the note as it may be posted, and the DMs that bring the whole of it."""
    veiled = entry.note.for_outsiders()
    if veiled == entry.note or not await context.audience.has_outsiders(entry.to.channel):
        return entry, []
    about = await context.store.get(Request, entry.about) if entry.about else None
    if about and about.terms.show_in_shared_channels:
        return entry, []
    dms: list[Post] = [
        PostNote(to=Place(channel=who), note=entry.note, link=entry.to)
        for who in await _colleagues(context, entry)
    ]
    return entry.evolve(note=veiled), dms


async def reply(context: SlackContext, entry: PostReply) -> tuple[PostReply, list[Post]]:
    """Return the reply as it may be posted, and the DMs that bring the whole of it."""
    hides = entry.private and (entry.markdown or entry.files)
    if not (hides or entry.note) or not await context.audience.has_outsiders(entry.to.channel):
        return entry, []
    entry = entry.evolve(note=entry.note and entry.note.for_outsiders())
    if not hides:
        return entry, []
    dms: list[Post] = []
    thread = context.renderer.link("", entry.to.channel, entry.to.thread_ts or "")["url"]
    whole = f"The reply in {thread}\n\n{entry.markdown}"
    for who in await _colleagues(context, entry):
        # Unlike a message, a file cannot be sent to a user's ID.
        dm = (await context.slack.call("conversations.open", users=who))["channel"]["id"]
        dms.append(PostReply(to=Place(channel=dm), markdown=whole, files=entry.files))
    said = _HIDDEN + (_BY_DM if dms else "")
    return entry.evolve(markdown=said, files=(), part=0), dms


async def whisper(context: SlackContext, entry: PostEphemeral) -> PostEphemeral:
    """Anyone in a channel can press a button there, and is answered."""
    veiled = entry.note.for_outsiders()
    if veiled == entry.note or not entry.place:
        return entry
    is_outsider = await context.audience.is_outsider(entry.user, entry.place.channel)
    return entry.evolve(note=veiled) if is_outsider else entry


async def finish(
    store: Store, lease: Lease, dms: Sequence[Post], rest: Sequence[Entry] = ()
) -> None:
    """Finish a post, with the `rest` of it at the front of its lane, and queue its DMs."""
    change = Change(urgent=lease.urgent, requeued=list(rest)).finish(lease)
    for dm in dms:
        change.push(dm)
    await store.commit(change)


async def _colleagues(context: SlackContext, entry: PostNote | PostReply) -> list[str]:
    channel = entry.to.channel
    return [who for who in entry.meant_for if not await context.audience.is_outsider(who, channel)]
