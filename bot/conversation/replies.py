"""What a thread is told when a turn ends."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.rules import outcome_lines
from bot.runner import File, TurnResult
from bot.text.decoding import decode
from bot.text.redaction import scrub, scrub_and_clip
from store.change import Change
from store.records.notes import Note, note
from store.records.outbox import PostNote, PostReply, Upload
from store.records.requests import Request
from store.records.threads import Thread

LONGEST = 1_000_000
"""Characters, of a reply that goes as a file."""
_QUICK_TO_SCRUB = 5_000
_NOTE_LENGTH = 2000
_CUT_OFF = note("This reply was cut off at the model's token limit. Ask it to go on.")
_SILENT = note("The agent finished without saying anything.")


@dataclass(frozen=True)
class Reply:
    """What a turn has to say, with its secrets masked."""

    markdown: str = ""
    files: tuple[Upload, ...] = ()
    notes: tuple[Note, ...] = ()
    """Our own sentences, which follow the agent's."""

    @classmethod
    async def of(
        cls, turn: TurnResult | None, secrets: tuple[str, ...], *, must_answer: bool
    ) -> "Reply":
        if not turn:
            return cls()
        markdown = await safe_reply(turn.text, secrets) if turn.text.strip() else ""
        files = [await asyncio.to_thread(_upload, file, secrets) for file in turn.files]
        notes = [note("{text}", text=scrub_and_clip(t, _NOTE_LENGTH, secrets)) for t in turn.notes]
        if turn.truncated:
            notes.append(_CUT_OFF)
        if must_answer and not (markdown or files or notes or turn.asks or turn.stopped):
            notes.append(_SILENT)
        return cls(markdown, tuple(files), tuple(notes))

    def post(self, change: Change, thread: Thread, decided: Sequence[Request]) -> None:
        """Queue the reply and the notes. It carries the record's line on the `decided` requests."""
        place, private = thread.place, thread.is_private
        asker = (thread.requester,) if thread.requester else ()
        if self.markdown or self.files or decided:
            reply = PostReply(
                to=place, markdown=self.markdown, files=self.files, private=private, meant_for=asker
            )
            change.push(_with_account(reply, decided) if decided else reply)
        for told in self.notes:
            change.push(PostNote(to=place, note=told, meant_for=asker))


async def safe_reply(text: str, secrets: Iterable[str] = ()) -> str:
    """Scrub a reply of any size and cut it to what is kept, without blocking the event loop."""
    if len(text) <= _QUICK_TO_SCRUB:
        return scrub_and_clip(text, LONGEST, secrets)
    kept = await asyncio.to_thread(scrub_and_clip, text, LONGEST, secrets)
    return kept if len(text) <= LONGEST else f"{kept}\n\n[Cut after {LONGEST:,} characters.]"


def failure_note(cause: str, *, forgot: bool) -> Note:
    text = "The agent could not finish. {cause}\n"
    if forgot:
        text += "It has lost its memory of this thread. "
    return note(text + "You can write here again to go on.", cause=cause)


def stop_note(by: Sequence[str]) -> Note:
    return note("Stopped by {who}.", who=by)


def _with_account(reply: PostReply, decided: Sequence[Request]) -> PostReply:
    line, notified = outcome_lines.account(decided), outcome_lines.to_notify(decided)
    if notified:
        people = line.people | {"requester": notified}
        line = line.evolve(template="{requester} " + line.template, people=people)
    return reply.evolve(note=line, ping=notified)


def _upload(file: File, secrets: tuple[str, ...]) -> Upload:
    """A file of the reply. One that is text is masked like the reply itself."""
    data = file.data
    read = decode(data) if file.media_type != "application/pdf" else None
    if read and (masked := scrub(read.text, secrets)) != read.text:
        # Excel needs the mark to see that it is UTF-8.
        data = masked.encode("utf-8" if read.text.encode() == data else "utf-8-sig")
    return Upload.of(scrub_and_clip(file.name, 200, secrets), data)
