"""Sending a message, and in a plainer form if Slack refuses its layout."""

from typing import Any

import structlog

from handlers.slack.client import Payload, SlackClient, SlackRefusedError
from handlers.views.plain import plainer

log = structlog.get_logger()
LAYOUT_ERRORS = (
    "invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_blocks_too_many",
    "block_mismatch",
)  # fmt: skip


async def send(slack: SlackClient, method: str, message: Payload, **arguments: Any) -> Payload:
    try:
        return await slack.call(method, **message, **arguments)
    except SlackRefusedError as error:
        if error.code not in LAYOUT_ERRORS:
            raise
        log.warning("slack.layout_refused", method=method, cause=error.code)
    # These stand in for a call that had its turn. To wait would only repeat that call.
    try:
        return await slack.call_now(method, **plainer(message, rich_text=False), **arguments)
    except SlackRefusedError as error:
        if error.code != "block_mismatch":
            raise
    return await slack.call_now(method, **plainer(message, rich_text=True), **arguments)
