"""Reads the errors of a model's provider, which have no type in common, and words them plainly."""

import re
from collections.abc import Mapping
from datetime import timedelta

from bot.framework.adapt import tool_results
from bot.runner import ProviderError, TurnError
from bot.text.retry_after import read_wait
from store.text import storable

_GONE = re.compile(r"(previous.response|conversation|thread)\b.*(not.found|expired)", re.I)
_TOO_LONG = re.compile(
    r"context.(length|window|size|limit)|(prompt|input|string|request).(is.)?too.(long|large)"
    r"|too many (input )?tokens|input token count|above.max.length",
    re.I,
)
_UNREACHABLE = re.compile(r"Connect(ion)?(Error|Timeout)|(API|Read)Timeout")


def status_of(error: BaseException) -> int | None:
    """The HTTP status behind a client's error."""
    for cause in tool_results.causes(error):
        response = getattr(cause, "response", None)
        of_boto = response.get("ResponseMetadata", {}) if isinstance(response, Mapping) else {}
        for status in (
            getattr(cause, "status_code", None),
            getattr(cause, "code", None),
            of_boto.get("HTTPStatusCode"),
        ):
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def is_conversation_gone(error: BaseException) -> bool:
    return status_of(error) in (400, 404, 410) and bool(
        _GONE.search(_text(error).replace("_", " "))
    )


def is_too_long(error: BaseException) -> bool:
    """Whether the model refused its input for its size."""
    status = status_of(error)
    return status == 413 or (status != 429 and bool(_TOO_LONG.search(_text(error))))


def translate(error: Exception) -> ProviderError | TurnError | None:
    """A model call's error as one sentence, or None if it does not come from the provider."""
    status = status_of(error)
    if is_too_long(error):
        return TurnError("This is more than the model can read, even after it was shortened.")
    if status is None:
        if any(_UNREACHABLE.search(type(each).__name__) for each in tool_results.causes(error)):
            return ProviderError("The model's provider could not be reached.")
        return None
    if status == 402 or "insufficient_quota" in _text(error):
        return TurnError("The account at the model's provider has run out of credit.")
    if status == 429:
        return ProviderError("The model's provider is limiting requests.", _retry_after(error))
    if status >= 500 or status in (408, 409):
        return ProviderError(
            f"The model's provider had an error (HTTP {status}).", _retry_after(error)
        )
    if status in (401, 403):
        return TurnError(f"The model's provider refused the bot's credentials (HTTP {status}).")
    return TurnError(f"The model's provider refused the request: {_reason(error) or status}.")


def _text(error: BaseException) -> str:
    return "\n".join(
        str(cause)[: tool_results.ERROR_LENGTH] for cause in tool_results.causes(error)
    )


def _reason(error: BaseException) -> str:
    """The provider's own message, without the JSON around it."""
    for cause in tool_results.causes(error):
        body = getattr(cause, "body", None)
        body = body.get("error", body) if isinstance(body, Mapping) else body
        message = body.get("message") if isinstance(body, Mapping) else body
        if isinstance(message, str):
            break
    else:
        message = str(cause)
    return " ".join(storable(message[: tool_results.ERROR_LENGTH]).split()).rstrip(".")


def _retry_after(error: BaseException) -> timedelta | None:
    for cause in tool_results.causes(error):
        headers = getattr(getattr(cause, "response", None), "headers", None) or {}
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            if (wait := read_wait(headers.get(name, ""), unit=unit)) is not None:
                return wait
    return None
