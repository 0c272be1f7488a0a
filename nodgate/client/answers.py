"""Telling the API's answers from those of whatever stands in front of it."""

import json
import time
from contextlib import suppress
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from nodgate.client.errors import ApiError
from nodgate.client.shapes import Json


class Reply(NamedTuple):
    status: int
    headers: Message
    content: bytes
    from_proxy: bool = False


class Failure(NamedTuple):
    """Why a try brought no answer from the API."""

    cause: str
    lasting: bool = False
    """Whether it looks like a wrong setting, which waiting does not mend."""
    retry_after: float = 0
    from_bot: bool = False


_GATEWAY = {
    408: "A gateway timed the call out",
    413: "A gateway in front of the bot refuses a call of this size",
    429: "A gateway in front of the bot limits the rate of calls",
    **dict.fromkeys((401, 403), "A proxy, firewall or sign-in in front of the bot refuses it"),
    **dict.fromkeys((504, 522, 524), "A gateway got no answer from the bot in time"),
    **dict.fromkeys((525, 526), "A gateway cannot set up TLS with the bot"),
}


def read(reply: Reply, method: str) -> Json | Failure:
    """Raises if the API itself refuses the call."""
    status, answer = reply.status, _object(reply.content)
    is_ours = {"id", "status"} <= answer.keys() or "requests" in answer
    if (status == 204 and method == "DELETE") or (status < 300 and is_ours):
        return answer
    problem = answer.get("error")
    if not (isinstance(problem, dict) and {"code", "message", "field"} <= problem.keys()):
        return _foreign(reply)
    message = ": ".join(filter(None, (problem["field"], problem["message"])))
    if status == 503:
        cause = message.removesuffix(" Send it again.").rstrip(".")
        return Failure(cause, retry_after=_retry_after(reply), from_bot=True)
    error = ApiError(message, problem["code"], problem["field"])
    error.look = problem.get("look")
    raise error


def _foreign(reply: Reply) -> Failure:
    status = reply.status
    if status == 407 or (status == 401 and reply.from_proxy):
        cause = "The proxy wants a valid user and password, as in http://USER:PASSWORD@HOST:PORT"
    elif reply.from_proxy:
        cause = "The proxy opens no tunnel to it; if the bot needs none, put its host in NO_PROXY"
    elif status // 100 == 3 and (location := reply.headers["Location"]):
        to = ascii(location.partition("?")[0].partition("/v1/")[0][:200])
        cause = (
            f"It redirects to {to}, where the token is not sent. If that is the bot, "
            "put it in NODGATE_URL; if it is a sign-in, exempt /v1 from that"
        )
    elif status in _GATEWAY or status >= 500:
        cause = _GATEWAY.get(status, "A gateway answers, but the bot behind it does not")
    elif status < 300 and reply.content.startswith(b"{") and not _object(reply.content):
        return Failure("The answer was cut off")
    else:
        cause = "What answers is not nodgate's API; check NODGATE_URL"
    passes = status >= 500 or status in (408, 429)
    return Failure(f"{cause} (HTTP {status})", not passes, _retry_after(reply))


def _retry_after(reply: Reply) -> float:
    given = reply.headers.get("Retry-After", "").strip()
    with suppress(ValueError, OverflowError):
        return mktime_tz(date) - time.time() if (date := parsedate_tz(given)) else float(int(given))
    return 0


def _object(raw: bytes) -> Json:
    try:
        value = json.loads(raw)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
