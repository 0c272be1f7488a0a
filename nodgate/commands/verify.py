"""`nodgate audit --verify`: whether the trail is as it was sealed, and how much that proves."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from bot.audit.verifying import BrokenTrailError, Verdict, verify
from bot.text.decoding import decode
from bot.text.durations import format_duration
from nodgate.commands.audit import time_range
from nodgate.commands.terminal import printable
from nodgate.settings import load_settings
from store import audit
from store.database import Store
from store.errors import NodgateError


async def verify_trail(
    store: Store, *, since: str | None, checkpoint: str, old_keys: Path | None
) -> None:
    settings = load_settings()
    if not (key := settings.nodgate_signing_key or settings.slack_bot_token):
        raise NodgateError("Set NODGATE_SIGNING_KEY as the bot has it, or else SLACK_BOT_TOKEN.")
    keys = [key, *await asyncio.to_thread(_read_keys, old_keys)] if old_keys else [key]
    start, _ = time_range(since, None, store.clock())
    try:
        verdict = await verify(store, keys, checkpoint=checkpoint.strip(), since=start)
    except BrokenTrailError as error:  # It may quote a forged event.
        raise BrokenTrailError(printable(str(error))) from error
    for line in _findings(verdict, checkpoint):
        print(line)
    if moved := await audit.clock_offset(store):
        print(
            f"The clock in Redis has been moved by {format_duration(abs(moved))}, and retention "
            "goes by it. Only tests and the demo do that."
        )


def _read_keys(path: Path) -> list[str]:
    try:
        file = decode(path.read_bytes())
    except OSError as error:
        raise NodgateError(f"Cannot read {path}: {error.strerror}.") from error
    if not file or file.guess:
        raise NodgateError(f"Cannot read {path} as text. Save it as UTF-8.")
    return [line.strip() for line in file.text.splitlines() if line.strip()]


def _findings(verdict: Verdict, checkpoint: str) -> Iterator[str]:
    if not (head := verdict.head) or not head.seal:
        raise BrokenTrailError(
            f"There are no seals, so nothing is proven of {verdict.before_sealing:,} events. "
            "Either no bot has started on this Redis and namespace, or they were wiped."
        )
    yield f"Events that are as they were sealed: {verdict.intact:,}."
    yield f"Sealing began at {head.seal.began_at:%Y-%m-%d %H:%M:%S} UTC."
    if verdict.before_sealing:
        yield f"Events from before sealing, unchanged since it began: {verdict.before_sealing:,}."
    if verdict.sealed_late:
        yield (
            f"Events sealed over a minute late: {verdict.sealed_late:,}, from {verdict.first_late}."
            " If a bot was running then, they may have been changed and sealed anew."
        )
    if verdict.unsealed:
        yield f"New events, not sealed yet: {verdict.unsealed:,}."
    if verdict.expired_before:
        yield f"Retention has deleted those before {verdict.expired_before:%Y-%m-%d %H:%M} UTC."
    yield f"The newest checkpoint is {head.checkpoint}."
    if not checkpoint:
        yield "To rule out a cut-off end, give the log's last audit.checkpoint with --checkpoint."
