"""`nodgate audit --verify` and `--export`: whether the trail is as it was sealed, and the proof."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.audit import exports
from bot.audit.exports import Statement
from bot.audit.verifying import BrokenTrailError, Verdict, verify
from bot.text.decoding import decode
from bot.text.durations import format_duration
from nodgate.commands.audit import time_range
from nodgate.commands.receipts import read_public_keys
from nodgate.commands.terminal import printable
from nodgate.settings import load_settings
from store import audit
from store.database import Store
from store.errors import NodgateError
from store.signing import SigningKey


def print_public_key() -> None:
    print(SigningKey(load_settings().signing_secret).public)


async def verify_trail(
    store: Store, *, since: str | None, checkpoint: str, old_keys: Path | None, key: str | None
) -> None:
    keys = await asyncio.to_thread(_trusted_keys, key, old_keys)
    start, _ = time_range(since, None, store.clock())
    verdict = await verify(store, keys, checkpoint=checkpoint.strip(), since=start)
    print(*_findings(verdict, checkpoint), sep="\n")
    if moved := await audit.clock_offset(store):
        print(
            f"The clock in Redis has been moved by {format_duration(abs(moved))}, and retention "
            "goes by it. Only tests and the demo do that."
        )


async def export_trail(
    store: Store, *, file: Path, since: str | None, until: str | None, old_keys: Path | None
) -> None:
    keys = await asyncio.to_thread(_trusted_keys, None, old_keys)
    period = time_range(since, until, store.clock())
    try:
        with TemporaryDirectory(dir=file.parent) as folder:
            with (draft := Path(folder, "export")).open("w", encoding="utf-8") as out:
                statement = await exports.export(store, keys, out.write, *period)
            os.replace(draft, file)
    except OSError as error:
        raise NodgateError(f"Cannot write {file}: {error.strerror}.") from error
    except BrokenTrailError as error:
        raise BrokenTrailError(f"Nothing was exported. {error}") from error
    print(f"Events exported: {statement.events:,}.", *_scope(statement), sep="\n")
    print(f"They verify with the public key {SigningKey(keys[0]).public}")


def verify_export(file: Path, key: str, checkpoint: str) -> None:
    def lines() -> Iterator[str]:
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            yield from opened

    try:
        statement, erased = exports.verify(lines, read_public_keys(key), checkpoint.strip())
    except OSError as error:
        raise NodgateError(f"Cannot read {file}: {error.strerror}.") from error
    print(f"Events that are as they were sealed: {statement.events - erased.total():,}.")
    print(*_erasures(erased), *_scope(statement), sep="\n")


def _scope(statement: Statement) -> Iterator[str]:
    since, until = statement.since, statement.until or statement.at
    start = f"{since.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if since else "its start"
    yield (
        f"That is the trail of {statement.prefix[1:-2]} from {start} until "
        f"{until.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC, as of {statement.at:%Y-%m-%d %H:%M} UTC."
    )
    yield f"Retention may have deleted events before {statement.kept_from:%Y-%m-%d %H:%M} UTC."
    if statement.quiet_kept_from > statement.kept_from + timedelta(minutes=1):
        yield f"Likewise quiet calls before {statement.quiet_kept_from:%Y-%m-%d %H:%M} UTC."
    if statement.unsealed:
        yield f"Events that were not sealed yet, and are left out: {statement.unsealed:,}."
    if statement.checkpoint:
        yield f"The last checkpoint is {statement.checkpoint}."


def _erasures(erased: Counter[str]) -> Iterator[str]:
    for id, count in erased.items():
        yield f"Events that are as the signed erasure {printable(id)} left them: {count:,}."


def _trusted_keys(public: str | None, old_keys: Path | None) -> list[str]:
    """The bot's own comes first."""
    settings = load_settings()
    own = read_public_keys(public) if public else [settings.signing_secret]
    return [*own, *settings.old_keys, *(_read_keys(old_keys) if old_keys else ())]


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
    yield from _erasures(verdict.erased)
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
