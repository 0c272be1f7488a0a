"""Posting an agent's reply: a few messages, and then its files."""

import asyncio

from handlers.outbox import post_once
from handlers.outbox.outcomes import Job, Sent
from handlers.slack.client import CallRefusedError
from handlers.slack.context import SlackContext
from handlers.views import markdown
from handlers.views.blocks import Block, message, rich, text
from store.records.base import Place
from store.records.entries import Entry
from store.records.notes import note
from store.records.outbox import PostFile, PostNote, PostReply, Upload

MOST_MESSAGES = 3
_QUICK_TO_RENDER = 1000
_RENDERED = 30_000
"""More characters than the most messages can hold."""
_ATTACHED = "This is only the start. The whole reply follows as a file."
_CUT = "This reply is cut. To attach the whole, this Slack app needs the files:write scope."
_HIDDEN = "_Outsiders may read this channel, so the agent's reply is hidden here._"
_BY_DM = " _It goes by DM to whoever asked._"


async def post_reply(context: SlackContext, entry: PostReply, job: Job) -> Sent:
    entry, dms = await _for_readers(context, entry)
    return Sent(rest=await _post_part(context, entry, again=job.again), queued=dms)


async def _for_readers(context: SlackContext, entry: PostReply) -> tuple[PostReply, list[Entry]]:
    """Return the reply as it may be posted, and the DMs that bring the whole of it."""
    hides = entry.private and (entry.markdown or entry.files)
    if not (hides or entry.note) or not await context.audience.has_outsiders(entry.to.channel):
        return entry, []
    entry = entry.evolve(note=entry.note and entry.note.for_outsiders())
    if not hides:
        return entry, []
    dms: list[Entry] = []
    thread = context.renderer.link("", entry.to.channel, entry.to.thread_ts or "")["url"]
    whole = f"The reply in {thread}\n\n{entry.markdown}"
    for who in await context.audience.colleagues(entry.meant_for):
        # Unlike a message, a file cannot be sent to a user's ID.
        dm = (await context.slack.call("conversations.open", users=who))["channel"]["id"]
        dms.append(PostReply(to=Place(channel=dm), markdown=whole, files=entry.files))
    said = _HIDDEN + (_BY_DM if dms else "")
    return entry.evolve(markdown=said, files=(), part=0), dms


async def _post_part(context: SlackContext, entry: PostReply, *, again: bool) -> list[Entry]:
    """Post the next message of a reply, and return the entries for the rest."""
    if not entry.part:
        mentioned = markdown.mentioned_users(entry.markdown[:_RENDERED])
        entry = entry.evolve(names=await context.directory.names(mentioned))
    parts, attach = await _messages(context, entry)
    if entry.part < len(parts):
        line = entry.note.parts(context.renderer.command) if entry.note else ()
        said = entry.markdown or context.renderer.as_text(*line)
        notification = f"(part {entry.part + 1} of {len(parts)})" if entry.part else said
        await post_once.check_thread(context.slack, entry.to)
        tagged = entry.evolve(tag=f"{entry.tag}.{entry.part}")
        await post_once.post(
            context.slack, tagged, message(notification, parts[entry.part]), again=again
        )
    if entry.part + 1 < len(parts):
        return [entry.evolve(part=entry.part + 1)]
    whole = [Upload.of("reply.md", entry.markdown.encode())] if attach else []
    return [
        PostFile(to=entry.to, tag=f"{entry.tag}.file{number}", queued=entry.queued, file=file)
        for number, file in enumerate((*whole, *entry.files))
    ]


async def _messages(context: SlackContext, entry: PostReply) -> tuple[list[list[Block]], bool]:
    """Draw the blocks of each message, and say whether the whole must be attached."""
    renderer, start = context.renderer, entry.markdown[:_RENDERED]
    if entry.note:
        renderer = await context.renderer_for(entry.note, entry.ping)
    if len(start) > _QUICK_TO_RENDER:
        parts = await asyncio.to_thread(markdown.render, start, entry.names)
    else:
        parts = markdown.render(start, entry.names)
    too_long = len(parts) > MOST_MESSAGES or len(entry.markdown) > _RENDERED
    attach = too_long and not context.slack.identity.lacks("files:write")
    ending = [renderer.line(entry.note)] if entry.note else []
    if too_long:
        parts = parts[: 1 if attach else MOST_MESSAGES]
        ending.insert(0, renderer.line(text(_ATTACHED if attach else _CUT, italic=True)))
    if ending:
        parts = parts or [[]]
        parts[-1].append(rich(*ending))
    return parts, attach


async def post_file(context: SlackContext, entry: PostFile, *, again: bool) -> list[Entry]:
    """Take an upload one step further, and return the entry for the next, if there is one.

    The bytes go first, and their ID is stored. Slack shares an ID once, so no retry doubles it.
    """
    if context.slack.identity.lacks("files:write"):
        return [_not_attached(entry, "this Slack app lacks the files:write scope")]
    slack, file = context.slack, entry.file
    try:
        if not entry.uploaded:
            if not (content := file.content):
                return [_not_attached(entry, "it is empty")]
            id = await slack.upload(file.name, content)
            return [entry.evolve(uploaded=id, file=Upload(name=file.name))]
        await post_once.check_thread(slack, entry.to)
        await slack.call(
            "files.completeUploadExternal",
            files=[{"id": entry.uploaded, "title": file.name}],
            channel_id=entry.to.channel,
            thread_ts=entry.to.thread_ts,
        )
    except CallRefusedError as error:
        if error.code == post_once.THREAD_DELETED:
            raise
        if not (again and error.code == "file_not_found"):  # Or an earlier attempt shared it.
            return [_not_attached(entry, f"Slack refused it ({error.code})")]
    return []


def _not_attached(entry: PostFile, why: str) -> PostNote:
    told = note("I could not attach {name}: {why}.", name=entry.file.name, why=why)
    return PostNote(to=entry.to, tag=entry.tag, queued=entry.queued, note=told)
