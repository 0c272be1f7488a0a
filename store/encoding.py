"""The Redis form of records, entries and changes.

Every key starts with `{NAMESPACE}:`, so that Cluster keeps a namespace on one shard:

    TABLE:ID       hash: a record's version, format and JSON
    index:NAME     sorted set of IDs
    timers         sorted set of TABLE:ID, by when each is due
    lane:LANE      list of entries; lease:LANE holds its token and attempt
    due:GROUP      sorted set of lanes, by when each may be taken; wake:GROUP rouses a worker
    audit          stream of events; history:ID repeats one request's, without its arguments
    parked         list of entries that could not be worked off
    once:, receipt:, tally:, hold:     short-lived, with a TTL
"""

import json
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

from store.base import FORMAT, Record, micros
from store.change import Change
from store.connection import Argument
from store.entries import KINDS, Entry
from store.errors import (
    ConflictError,
    DuplicateError,
    LeaseLostError,
    NewerFormatError,
    NodgateError,
)
from store.requests import Request

R = TypeVar("R", bound=Record)
Write = tuple[str, Sequence[str], Sequence[Argument]]
Check = tuple[str, str, Argument, type[NodgateError]]

HEAD_START_MS = 10**12
"""Urgent lanes are scheduled this long ago, which sorts them before all others."""
ONCE_SECONDS = 26 * 3600
"""Slack may resend an event for 24 hours."""
HISTORY_LENGTH = 200
_MILLISECOND = timedelta(milliseconds=1)


def refuse_newer(stored_format: str | int) -> None:
    if int(stored_format) > FORMAT:
        raise NewerFormatError(
            f"Redis holds data in format {stored_format}, and this nodgate reads up to {FORMAT}; "
            "upgrade nodgate."
        )


def decode_record(kind: type[R], version: str, stored_format: str, text: str) -> R:
    refuse_newer(stored_format)
    record = kind.model_validate_json(text)
    return record.but(version=int(version), listed=record.indexes())


def encode_entry(entry: Entry) -> str:
    return f"{FORMAT} {entry.kind} {entry.model_dump_json(exclude_defaults=True)}"


def decode_entry(text: str) -> Entry:
    stored_format, kind, body = text.split(" ", 2)
    refuse_newer(stored_format)
    return KINDS[kind].model_validate_json(body)


def group_of(lane: str) -> str:
    return lane.partition(":")[0]


def checks(change: Change) -> Iterator[Check]:
    if change.lease:
        yield f"lease:{change.lease.lane}", "token", change.lease.token, LeaseLostError
    if change.once:
        yield f"once:{change.once}", "used", 0, DuplicateError
    for record in change.expected:
        yield f"{record.table}:{record.id}", "version", record.version, ConflictError


def writes(change: Change) -> Iterator[Write]:
    if change.once:
        yield "HSET", [f"once:{change.once}"], ["used", 1]
        yield "EXPIRE", [f"once:{change.once}"], [ONCE_SECONDS]
    for tick in change.fired:
        yield "ZREM", ["timers"], [f"{tick.table}:{tick.id}"]
    for record in change.saved:
        yield from _save(record)
    for event in change.events:
        yield "XADD", ["audit"], ["*", "json", event.model_dump_json(exclude_defaults=True)]
        if event.request:
            details = {name: value for name, value in event.details.items() if name != "shown"}
            brief = event.but(details=details, request=None, thread=None, tool=None)
            history = f"history:{event.request}"
            yield "RPUSH", [history], [brief.model_dump_json(exclude_defaults=True)]
            yield "LTRIM", [history], [-HISTORY_LENGTH, -1]
    for record in change.deleted:
        yield from _delete(record)
    yield from _lanes(change)


def _save(record: Record) -> Iterator[Write]:
    key = f"{record.table}:{record.id}"
    text = record.model_dump_json(exclude_defaults=True)
    yield "HSET", [key], ["version", record.version + 1, "format", FORMAT, "json", text]
    if record.wake_at:
        yield "ZADD", ["timers"], [micros(record.wake_at), key]
    else:
        yield "ZREM", ["timers"], [key]
    indexes = record.indexes()
    for name in record.listed.keys() - indexes.keys():
        yield "ZREM", [f"index:{name}"], [record.id]
    for name, score in indexes.items() - record.listed.items():
        yield "ZADD", [f"index:{name}"], [score, record.id]


def _delete(record: Record) -> Iterator[Write]:
    key = f"{record.table}:{record.id}"
    yield "DEL", [key], []
    yield "ZREM", ["timers"], [key]
    for name in record.listed:
        yield "ZREM", [f"index:{name}"], [record.id]
    if isinstance(record, Request):
        yield "DEL", [f"history:{record.id}"], []


def _lanes(change: Change) -> Iterator[Write]:
    due: dict[str, int] = {}
    at_once = -HEAD_START_MS if change.urgent else 0
    if (lease := change.lease) and change.popped:
        lane = f"lane:{lease.lane}"
        yield "LTRIM", [lane], [change.popped, -1]
        yield "DEL", [f"lease:{lease.lane}"], []
        yield "ZREM", [f"due:{group_of(lease.lane)}"], [lease.lane]
        for entry in reversed(change.returned):
            yield "LPUSH", [lane], [encode_entry(entry)]
        if change.parked is not None:
            parked = {"lane": lease.lane, "entry": lease.head, "cause": change.parked}
            yield "RPUSH", ["parked"], [json.dumps(parked)]
        due[lease.lane] = at_once
    for entry, delay in change.pushed:
        yield "RPUSH", [f"lane:{entry.lane}"], [encode_entry(entry)]
        due.setdefault(entry.lane, delay // _MILLISECOND or at_once)
    for lane, offset in due.items():
        keys = [f"lane:{lane}", f"due:{group_of(lane)}", f"wake:{group_of(lane)}", f"lease:{lane}"]
        if change.offer and change.offer.lease.lane == lane:
            yield "DUE", keys, [lane, change.offer.span // _MILLISECOND, change.offer.lease.token]
        else:
            yield "DUE", keys, [lane, offset, ""]
