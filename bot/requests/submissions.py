"""A request as its API caller wrote it, and telling whether one that comes again is the same."""

from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

from bot.policy.limits import digest
from bot.requests import attachments, starting
from bot.requests.callers import ApiError, check_same_commit
from bot.requests.used_keys import DIGEST_LENGTH
from bot.rules import repeated_calls
from bot.text.redaction import scrub
from store.records.api import RequestKey, keyed, session_id
from store.records.asks import Ask
from store.records.calls import Call, Caller
from store.records.requests import Request
from store.text import storable

_name_digest = lru_cache(maxsize=1024)(digest)
"""A caller names the same few tools, folders and people again and again."""
_NEW_KEY = "Use a new key only if this is another call."


@dataclass(frozen=True)
class Submission:
    caller: Caller
    key: str
    label: str
    sequence: int | None
    ask: Ask
    files: tuple[attachments.File, ...]
    channel: str | None
    requester: str | None
    retried_by: str | None
    session: str | None
    purpose: str
    link: str
    timeout: timedelta | None
    attended: bool
    supervised: bool
    prompted: bool
    housekeeping: bool
    gated_as: str | None
    claim: starting.ByCaller | None
    call_hash: str
    """Set if the caller asks for a receipt."""
    calls_back: bool
    """Whether the caller has a URL for callbacks."""
    is_big: bool
    """Whether work on it must be kept off the event loop."""

    def ticket(self, request: str = "") -> RequestKey:
        """Without a request, it is as while the key is unused."""
        id = keyed(self.caller.name, self.key)
        return RequestKey(id=id, request=request, requester=self.requester)

    def words(self, secrets: tuple[str, ...]) -> str:
        return scrub(storable(self.purpose), secrets).strip() if self.purpose else ""

    def in_session(self, call: Call, secret: bytes) -> tuple[str | None, str]:
        """The ID of its session, and the digest by which a repeat of the call is known there."""
        if not self.session:
            return None, ""
        session = session_id(self.caller.name, call.requester, self.session)
        return session, repeated_calls.digest_in_session(call.ask, secret)

    def digests(self, secret: bytes) -> str:
        """For `Origin.digests`."""
        whole = _digests(self.ask, self.channel, self.requester, secret)
        return "".join([one[:DIGEST_LENGTH] for one in whole.values()])

    def check_same(self, known: Request, requester: str | None, *secrets: bytes) -> None:
        """Refuse a key that is reused for another call. Session, purpose and wait may differ.

        `secrets` has today's first. The stored digest of the tool's name shows which one was used.
        """
        check_same_commit(known, self.caller)
        by_start = {_name_digest(known.ask.tool, one)[:DIGEST_LENGTH]: one for one in secrets}
        secret = by_start.get(known.origin.digests[:DIGEST_LENGTH], secrets[0])
        if text := known.origin.digests:
            stored = [text[at : at + DIGEST_LENGTH] for at in range(0, len(text), DIGEST_LENGTH)]
        else:
            channel = None if known.place.channel in known.requesters else known.place.channel
            stored = [*_digests(known.ask, channel, requester, secret).values()]
        own = _digests(self.ask, self.channel, self.requester, secret)
        for (field, whole), start in zip(own.items(), stored, strict=False):
            if not whole.startswith(start):
                message = f"This key belongs to {known.id}, which differs here. {_NEW_KEY}"
                raise ApiError("conflict", message, field)


def _digests(ask: Ask, channel: str | None, requester: str | None, secret: bytes) -> dict[str, str]:
    """Of each field that belongs to a key. They are stored by position, so add one at the end."""
    fields = {
        "tool": ask.tool,
        "arguments": ask.arguments,
        "details": ask.details,
        "workspace": ask.workspace.folder if ask.workspace else "",
        "channel": channel,
        "requester": requester,
        "attachments": tuple((one.name, one.sha256) for one in ask.attachments),
    }
    return {
        name: digest(value, secret) if isinstance(value, dict) else _name_digest(value, secret)
        for name, value in fields.items()
    }
