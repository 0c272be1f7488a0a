"""Erasing from the audit trail and its index."""

from dataclasses import dataclass, field

from bot.audit import erased, indexing
from bot.audit.summaries import events_of
from bot.audit.verifying import BrokenTrailError, require_content
from bot.erasing.erasure import Erasure
from store import audit, audit_index, rewriting
from store.audit import Stored
from store.audit_index import IndexedRequest, IndexUpdate
from store.errors import ConflictError
from store.records.events import ENVELOPE, ERASED, payload_key
from store.rewriting import Held

_NOT_CONTENT = {*ENVELOPE, "salt", ERASED}


@dataclass
class Progress:
    last: str = audit.BEGINNING
    requests: set[str] = field(default_factory=set)
    """Those with an event that this erasure, or an earlier one, has erased from."""


async def from_events(erasure: Erasure, progress: Progress) -> None:
    """Erase from the events that have come since the last time."""
    store, needs_copy = erasure.store, False
    async for page in audit.pages(store, audit.TRAIL, after=progress.last):
        rows = await audit.with_payloads(store, page)
        # Retention leaves the bytes of events in one part at the start of the stream.
        needs_copy |= progress.last == audit.BEGINNING and not rows[0].hash
        for row in rows:
            if (new := _without(erasure, row)) != row:
                erasure.found.places["event"] += 1
                needs_copy |= not row.hash
                if erasure.acts and row.hash:
                    await _replace_payload(erasure, row, new)
            if new.erasure:
                progress.requests.add(row.envelope.get("request", ""))
        progress.last = page[-1][0]
    if erasure.acts and needs_copy:
        await rewriting.copy_trail(store, lambda row: _without(erasure, Stored(*row)).fields)


def _without(erasure: Erasure, row: Stored) -> Stored:
    subject, prefix, left = erasure.subject, erasure.store.prefix, erasure.found.left
    if not subject.is_in(f"{row.fields.get('json')}\n{row.payload}"):
        return row
    if subject.is_in(str(row.envelope.get("tool", ""))):
        left["Events"] = "a tool's name is sealed for good"
    content = {name: value for name, value in row.content.items() if name not in _NOT_CONTENT}
    if (rest := subject.erased_from(content)) == content:
        return row
    try:
        require_content(row, prefix, erasure.trusted)  # Or our signature would vouch for a forgery.
    except BrokenTrailError:
        left[f"Event {row.id}"] = "it does not verify; see `nodgate audit --verify`"
        return row
    return erased.signed(row, row.content | rest, id=erasure.id, key=erasure.key, prefix=prefix)


async def _replace_payload(erasure: Erasure, old: Stored, new: Stored) -> None:
    key = payload_key(old.hash)
    before, after = (Held(key, "string", [("", row.payload or "")]) for row in (old, new))
    is_done = await rewriting.replace(erasure.store, before, after)
    if not is_done and await erasure.store.call("EXISTS", key):
        raise ConflictError("Another erasure is under way. Erase again when it has ended.")


async def from_index(erasure: Erasure, requests: set[str]) -> None:
    """Erase names, and keep of these requests' words only those that their events still have."""
    store = erasure.store
    while not await (await IndexUpdate.begin(store)).commit():
        pass  # Now a replica that read an event before it was erased cannot index it.
    async for openings in audit_index.openings(store):
        is_done = False
        while not is_done:
            update, touched = await IndexUpdate.begin(store), list[IndexedRequest]()
            for entry in (await audit_index.load(store, openings)).values():
                names = erasure.subject.erased_from(entry.names)
                if names != entry.names or entry.request in requests:
                    touched.append(entry.evolve(names=names))
                    update.save(touched[-1])
            words: dict[int, set[str]] = {e.number: set() for e in touched if e.number is not None}
            for entry, own in await events_of(store, touched, {}):
                if entry.number is not None:
                    words[entry.number] = indexing.words_of(entry, own)
            await update.keep_words(words)
            is_done = not touched or await update.commit()
