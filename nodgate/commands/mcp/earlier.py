"""Finds the calls that this gate left unfinished before a restart. Their requests' keys tell."""

import asyncio
import os
import secrets
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import urlencode

from nodgate.client import background
from nodgate.client.connection import Connection
from nodgate.client.shapes import CLAIMED, Json
from store.errors import NodgateError

RESULT_KEPT = timedelta(days=1)
"""How long a call that ran is remembered for a client that did not get its result."""
STARTED_EARLIER = (
    "An identical one was started earlier, and lost its client. It may have taken effect. "
    "Check that, and call again only if it is to run once more."
)


class EarlierCalls:
    """`place` is a digest of what stays the same when this gate is started again.

    Several gates on stdio may have one place, so each gives its `process`, which must have ended.
    """

    def __init__(self, connection: Connection, place: str, process: int | None = None) -> None:
        self._connection, self._prefix, self._process = connection, f"mcp-{place}-", process
        self._left: dict[str, Json] | None = None
        self._lock = asyncio.Lock()

    async def key_for(self, call: str) -> tuple[str, bool]:
        """Give the key for the call with this digest, and whether it has a request already."""
        async with self._lock:
            if self._left is None:
                self._left = await background.run(self._find)
        prefix = f"{self._prefix}{call}-"
        while key := next((key for key in self._left if key.startswith(prefix)), None):
            path = f"/requests/{self._left.pop(key)['id']}"
            status = (await background.run(partial(self._connection.call, "GET", path)))["status"]
            if status in CLAIMED:
                raise NodgateError(STARTED_EARLIER)
            if status not in ("cancelled", "expired", "not_run"):
                return key, True
        return f"{prefix}{secrets.token_hex(8)}-{self._process or 0}", False

    def _find(self) -> dict[str, Json]:
        found: dict[str, Json] = {}
        since = datetime.now(UTC) - RESULT_KEPT
        for status in ("pending", "approved", "running", "unknown"):  # As a request passes them.
            query = {"status": status, "key_prefix": self._prefix}
            while True:
                page = self._connection.call("GET", f"/requests?{urlencode(query)}")
                found |= {request["key"]: request for request in page["requests"]}
                if not page["next"]:
                    break
                query["after"] = page["next"]
        return {
            key: request
            for key, request in found.items()
            if request["needs_report"]
            and datetime.fromisoformat(request["opened_at"]) > since
            and not (self._process and _is_alive(int(key.rpartition("-")[2])))
        }


def _is_alive(process: int) -> bool:
    try:
        if os.name == "posix":  # On Windows, this signal is Ctrl-C.
            os.kill(process, 0)
    except OSError:
        return False
    return True
