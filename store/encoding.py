"""The Redis form of records, entries and changes.

Every key starts with `{NAMESPACE}:`, so that Cluster keeps a namespace on one shard:

    TABLE:ID       hash: a record's version, format and JSON
    index:NAME     sorted set of IDs
    timers         sorted set of TABLE:ID, by when each is due
    lane:LANE      list of entries; lease:LANE holds its token and attempt
    due:GROUP      sorted set of lanes, by when each may be taken; wake:GROUP rouses a worker
    audit          stream of events' envelopes; history:ID repeats one request's
    payload:HASH   the rest of an event, with a salt
    quiet:ID       a quiet call's format and JSON, with a TTL
    parked         list of entries that could not be worked off; parked:since says from when
    alive          the time at which a replica last wrote its sign of life
    once:, receipt:, tally:, hold:, budget:, press:, latest:, writes:   short-lived, with a TTL
"""

import hashlib
import json
import secrets
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import TypeVar

from pydantic_core import to_json

from store import quiet_calls
from store.change import Change, Lease
from store.errors import (
    ConflictError,
    DuplicateError,
    LeaseLostError,
    NewerFormatError,
    NodgateError,
)
from store.records.base import FORMAT, Record, micros
from store.records.entries import KINDS, Entry
from store.records.events import ENVELOPE, AuditEvent, payload_key
from store.records.outbox import UpdateCards
from store.records.quiet_calls import is_quiet_id
from store.records.requests import Request
from store.upgrades import upgrade

R = TypeVar("R", bound=Record)
Write = tuple[str, ...]
"""A command, its key, and its other arguments."""
Check = tuple[str, str, str, type[NodgateError]]

HEAD_START_MS = 10**12
"""Urgent lanes are scheduled this long ago, which sorts them before all others."""
DEDUPE_FOR = timedelta(hours=26)
"""Slack may resend an event for 24 hours."""
HISTORY_LENGTH = 200
_MILLISECOND = timedelta(milliseconds=1)


def decode_record(kind: type[R], version: str, stored_format: str, text: str) -> R:
    if int(stored_format) == FORMAT:
        record = kind.model_validate_json(text)
    else:
        record = kind.model_validate(upgrade(stored_format, kind.table, json.loads(text))[1])
    return record.model_copy(update={"version": int(version), "listed": record.indexes()})


def payload_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def encode_entry(entry: Entry) -> str:
    return f"{FORMAT} {entry.kind} {entry.model_dump_json(exclude_defaults=True)}"


def split_entry(text: str) -> list[str]:
    """Its format, its kind and its JSON. What is missing is empty."""
    return [*text.split(" ", 2), "", ""][:3]


def decode_entry(text: str) -> Entry:
    stored_format, kind, body = split_entry(text)
    kind, fields = upgrade(stored_format, kind, json.loads(body))
    if kind not in KINDS:
        raise NewerFormatError(f"Only a later nodgate can work off a {kind} entry; upgrade it.")
    return KINDS[kind].model_validate(fields)


def group_of(lane: str) -> str:
    return lane.partition(":")[0]


def key_of(kind: type[Record] | Record, id: str) -> str:
    return f"{kind.table}:{id}"


def checks(change: Change) -> list[Check]:
    return list(dict.fromkeys(_checks(change)))


def _checks(change: Change) -> Iterator[Check]:
    if change.lease:
        yield f"lease:{change.lease.lane}", "token", change.lease.token, LeaseLostError
    if change.dedupe_key:
        yield f"once:{change.dedupe_key}", "used", "0", DuplicateError
    for bound in change.bounds:
        yield f"index:{bound.index}", f"#{bound.since}", str(bound.most), ConflictError
    if change.quiet_id:
        yield quiet_calls.key(change.quiet_id), "", "0", ConflictError
    for record in change.expected:
        if isinstance(record, Request) and record.brief is not None:
            yield quiet_calls.key(record.id), "", record.brief or "0", ConflictError
        else:
            yield key_of(record, record.id), "version", str(record.version), ConflictError


def encode_change(
    prefix: str, counter: str, change: Change, retention: timedelta
) -> tuple[list[str], str]:
    """The keys and the plan for the COMMIT script. Numbers go as text, which Lua cannot round."""
    checked = [(prefix + key, field, value) for key, field, value, _ in checks(change)]
    writes = [(row[0], prefix + row[1], *row[2:]) for row in _writes(change, retention)]
    # A pressed copy is redrawn through its URL, so it need not wait for the other copies' turn.
    eager = {entry.lane for entry, _ in change.pushed if isinstance(entry, UpdateCards)}
    finished = change.lease.lane if change.lease and change.popped else None
    touched = {row[0] for row in checked} | {row[1] for row in writes}
    lanes = []
    for lane, offset in _schedules(change).items():
        group = group_of(lane)
        keys = {
            "list": f"{prefix}lane:{lane}",
            "lease": f"{prefix}lease:{lane}",
            "due": f"{prefix}due:{group}",
            "wake": f"{prefix}wake:{group}",
        }
        touched.update(keys.values())
        flags = {"eager": lane in eager, "finished": lane == finished}
        lanes.append({"name": lane, "offset": str(offset), **keys, **flags})
    plan = to_json((checked, writes, lanes)).decode()
    return [f"{prefix}receipt:{change.id}", prefix + counter, *touched], plan


def _writes(change: Change, retention: timedelta) -> Iterator[Write]:
    if change.dedupe_key:
        yield "HSET", f"once:{change.dedupe_key}", "used", "1"
        yield "EXPIRE", f"once:{change.dedupe_key}", str(int(DEDUPE_FOR.total_seconds()))
    for tick in change.fired:
        yield "ZREM", "timers", f"{tick.table}:{tick.id}"
    stored = [(event, *split_event(event)) for event in change.events]
    if change.quiet_call:
        new = change.quiet_call.model_copy(update={"payload": stored[-1][2]})
        yield quiet_calls.encode(change.quiet_id, new, retention)
    for record in change.saved:
        if isinstance(record, Request) and record.brief is not None:
            yield quiet_calls.encode(record.id, quiet_calls.of(record), retention)
        else:
            since = change.idle_since[record.table, record.id]
            yield from _save(record.evolve(wake_at=since + retention) if since else record)
    histories = defaultdict(list)
    for event, envelope, hash, payload in stored:
        if payload:
            yield "SET", payload_key(hash), payload
        mark = ("quiet", "1") if is_quiet_id(event.request) else ()
        yield "XADD", "audit", "*", "format", str(FORMAT), "json", envelope, *mark
        if event.request and not mark:
            histories[f"history:{event.request}"].append(envelope)
    for history, envelopes in histories.items():
        yield "RPUSH", history, *envelopes
        yield "LTRIM", history, str(-HISTORY_LENGTH), "-1"
    for record in change.deleted:
        yield from _delete(record)
    if change.lease and change.popped:
        yield from _finish(change, change.lease)
    for row in change.unparked:
        yield "LREM", "parked", "1", row
    for entry, _ in change.pushed:
        yield "RPUSH", f"lane:{entry.lane}", encode_entry(entry)


def split_event(event: AuditEvent) -> tuple[str, str, str]:
    """An event's envelope, its payload's hash, and that payload. The last two may be empty.

    The salt goes with the payload, so that no guess at one that is erased can be checked.
    """
    rest = event.model_dump(mode="json", exclude_defaults=True)
    envelope = {name: rest.pop(name) for name in ENVELOPE if name in rest}
    if not rest:
        return to_json(envelope).decode(), "", ""
    payload = to_json({"salt": secrets.token_urlsafe(16), **rest}).decode()
    hash = payload_hash(payload)
    return to_json(envelope | {"payload": hash}).decode(), hash, payload


def _save(record: Record) -> Iterator[Write]:
    key = key_of(record, record.id)
    text = record.model_dump_json(exclude_defaults=True)
    yield "HSET", key, "version", str(record.version + 1), "format", str(FORMAT), "json", text
    if record.wake_at:
        yield "ZADD", "timers", str(micros(record.wake_at)), key
    elif record.version:
        yield "ZREM", "timers", key
    indexes = record.indexes()
    for name in record.listed.keys() - indexes.keys():
        yield "ZREM", f"index:{name}", record.id
    for name, score in indexes.items() - record.listed.items():
        yield "ZADD", f"index:{name}", str(score), record.id


def _delete(record: Record) -> Iterator[Write]:
    key = key_of(record, record.id)
    yield "DEL", key
    yield "ZREM", "timers", key
    for name in record.listed:
        yield "ZREM", f"index:{name}", record.id
    if isinstance(record, Request):
        yield "DEL", f"history:{record.id}"


def _finish(change: Change, lease: Lease) -> Iterator[Write]:
    lane = f"lane:{lease.lane}"
    yield "LTRIM", lane, str(change.popped), "-1"
    yield "DEL", f"lease:{lease.lane}"
    yield "ZREM", f"due:{group_of(lease.lane)}", lease.lane
    for entry in reversed(change.requeued):
        yield "LPUSH", lane, encode_entry(entry)
    if change.parked is not None:
        parked = {"lane": lease.lane, "entry": lease.head, "cause": change.parked}
        yield "RPUSH", "parked", json.dumps(parked)


def _schedules(change: Change) -> dict[str, int]:
    """Each lane that may have come due, and in how many ms."""
    at_once = -HEAD_START_MS if change.urgent else 0
    due = {change.lease.lane: at_once} if change.lease and change.popped else {}
    for entry, delay in change.pushed:
        due.setdefault(entry.lane, at_once + delay // _MILLISECOND)
    return due
