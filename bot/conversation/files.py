"""Fetching the files of a turn, within the limits."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial

from bot.conversation.reading import Reading
from bot.limits import DATA_FILE_BYTES, DATA_TOTAL_BYTES, FILES_PER_TURN, TEXT_TOTAL_BYTES
from bot.rules.roster import LookupFailedError
from bot.runner import File
from bot.text.decoding import decode
from bot.thread_reader import ThreadReader, UnreadableError
from store.records.messages import SharedFile

_DATA_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
_TEXT_ENDINGS = ("json", "xml", "yaml", "toml", "sql", "javascript", "x-sh", "csv", "rfc822")
_UNKNOWN_TYPES = ("", "application/octet-stream")
_AGAIN_WITHIN = timedelta(seconds=10)
_OTHER_KIND = "I read only text, PDFs, and PNG, JPEG, GIF and WebP images"


@dataclass
class Fetched:
    files: list[tuple[SharedFile, File]] = field(default_factory=list)
    refused: list[tuple[SharedFile, str]] = field(default_factory=list)
    """Each file that the agent does not get, with the reason."""
    guessed: list[tuple[SharedFile, str]] = field(default_factory=list)
    """Each text whose encoding was guessed, with the guess."""


async def fetch(reading: Reading, wanted: Iterable[SharedFile]) -> Fetched:
    """Download files in this order, for as long as there is room."""
    fetched, reader = Fetched(), reading.services.threads
    for shared in {file.id: file for file in wanted}.values():
        described = shared
        try:
            if len(fetched.files) >= FILES_PER_TURN:
                raise UnreadableError(f"I read up to {FILES_PER_TURN} files at a time")
            described = await reading.patiently(partial(reader.describe, shared))
            room = _room_for(described, (file for _, file in fetched.files))
            file = await reading.patiently(partial(reader.download, described, most=room))
            if file.media_type not in _DATA_TYPES:
                if not (decoded := decode(file.data)):
                    raise UnreadableError(_OTHER_KIND)
                file = replace(file, media_type="text/plain", data=decoded.text.encode())
                fetched.guessed += [(described, decoded.guess)] if decoded.guess else []
            fetched.files.append((described, file))
        except UnreadableError as error:
            fetched.refused.append((described, str(error)))
        except LookupFailedError:
            fetched.refused.append((described, "Slack did not answer"))
    return fetched


async def fetch_data_again(reader: ThreadReader, given: Iterable[SharedFile]) -> list[File]:
    """The images and PDFs of earlier turns, since no session holds them. A failure is ignored."""
    again: list[File] = []
    with suppress(TimeoutError):
        async with asyncio.timeout(_AGAIN_WITHIN.total_seconds()):
            for shared in (file for file in given if file.media_type in _DATA_TYPES):
                with suppress(UnreadableError, LookupFailedError):
                    again.append(await reader.download(shared, most=_room_for(shared, again)))
    return again


def _room_for(file: SharedFile, before: Iterable[File]) -> int:
    """How many bytes the file may have. Raises UnreadableError if it cannot be had."""
    if not file.url:
        raise UnreadableError("it is stored outside Slack, or Slack hides it")
    kind = file.media_type
    is_data = kind in _DATA_TYPES
    used = sum(len(one.data) for one in before if (one.media_type in _DATA_TYPES) == is_data)
    if is_data:
        room = min(DATA_FILE_BYTES, DATA_TOTAL_BYTES - used)
        limit = f"{_size(DATA_FILE_BYTES)} for an image or PDF, and {_size(DATA_TOTAL_BYTES)}"
    elif kind.startswith("text/") or kind.endswith(_TEXT_ENDINGS) or kind in _UNKNOWN_TYPES:
        room = TEXT_TOTAL_BYTES - used
        limit = f"{_size(TEXT_TOTAL_BYTES)} of text"
    else:
        raise UnreadableError(_OTHER_KIND)
    if file.size > room:
        raise UnreadableError(f"it has {_size(file.size)}, and the limit is {limit} at a time")
    return room


def _size(count: int) -> str:
    return f"{count / 1e6:.4g} MB" if count >= 1e6 else f"{count / 1e3:.4g} kB"
