"""Finds the calls that this gate left unfinished before a restart. Their requests' keys tell."""

import asyncio
import os
import secrets
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import urlencode

from nodgate.client import background
from nodgate.client.connection import Connection
from nodgate.client.shapes import CLAIMED, WAITING, Json
from nodgate.commands.mcp.messages import part
from store.errors import NodgateError

RESULT_KEPT = timedelta(days=1)
"""How long a call that ran is remembered for a client that did not get its result."""
STARTED_EARLIER = (
    "An identical one was started earlier, and lost its client. It may have taken effect. "
    "Check that, and call again only if it is to run once more."
)
_OPEN = (*WAITING, "approved")


class EarlierCalls:
    """`place` is a digest of what stays the same when this gate is started again.

    Several gates on stdio may have one place, so each gives its `process`, which must have ended.
    """

    def __init__(self, connection: Connection, place: str, process: int | None = None) -> None:
        self._connection, self._prefix, self._process = connection, f"mcp-{place}-", process
        self._left: dict[str, Json] | None = None
        self._warned_of: set[str] = set()
        self._lock = asyncio.Lock()

    async def key_for(self, call: str, ticket: str) -> tuple[str, bool]:
        """Give the key for a call and a ticket, both digests, and whether it has a request."""
        async with self._lock:
            if self._left is None:
                self._left = await background.run(self._find)
        same_call = f"{self._prefix}{call}-"
        own = f"{same_call}{ticket}-"
        while key := next((key for key in self._left if key.startswith(own)), None):
            path = f"/requests/{self._left[key]['id']}"
            request = await background.run(partial(self._connection.call, "GET", path))
            if _is_no(request):
                return key, True
            if not self._left.pop(key, None):  # An identical call has taken it meanwhile.
                continue
            if request["status"] in CLAIMED:
                raise NodgateError(STARTED_EARLIER)
            if request["status"] in _OPEN:
                return key, True
        for key in self._left.keys() - self._warned_of:  # Its client may never have had a ticket.
            if key.startswith(same_call) and self._left[key]["status"] in CLAIMED:
                self._warned_of.add(key)
                raise NodgateError(STARTED_EARLIER)
        return f"{own}{secrets.token_hex(8)}-{self._process or 0}", False

    def _find(self) -> dict[str, Json]:
        since = datetime.now(UTC) - RESULT_KEPT
        query = {"key_prefix": self._prefix, "since": since.isoformat(), "limit": 200}
        found: list[Json] = []
        while query.get("after", True):
            page = self._connection.call("GET", f"/requests?{urlencode(query)}")
            found += page["requests"]
            query["after"] = page["next"]
        return {
            request["key"]: request
            for request in found
            if (request["status"] in (*_OPEN, "running", "unknown") or _is_no(request))
            and request["needs_report"]
            and not (self._process and _is_alive(int(request["key"].rpartition("-")[2])))
        }


def _is_no(request: Json) -> bool:
    """Whether a person's no holds. The bot keeps one only for a session, which ends with a gate."""
    is_by_hand = part(request, "decision").get("how") in ("vote", "override")
    return request["status"] == "denied" and is_by_hand and not request["lifted"]


def _is_alive(process: int) -> bool:
    try:
        if os.name == "posix":  # On Windows, this signal is Ctrl-C.
            os.kill(process, 0)
    except OSError:
        return False
    return True
