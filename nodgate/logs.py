"""Logs: JSON, or readable lines on a terminal. Secrets are masked on the way out."""

import logging
import sys
from collections.abc import Iterable
from typing import Any, TextIO

import structlog
from structlog.typing import EventDict, Processor

from bot.rules.redaction import scrub

_TALKATIVE = ("agent_framework", "aiohttp", "asyncio", "httpx", "httpcore", "mcp", "openai")
"""At lower levels these log whole payloads, tool arguments among them."""


def configure(level: str, *, secrets: Iterable[str] = (), stream: TextIO | None = None) -> None:
    stream = stream or sys.stderr
    ours = tuple(filter(None, secrets))

    def masked(_: Any, __: str, event: EventDict) -> EventDict:
        hidden = (*ours, *event.pop("secrets", ()))
        return {
            name: scrub(value, hidden) if isinstance(value, str) and name != "timestamp" else value
            for name, value in event.items()
            if value is not None
        }

    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        masked,
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if stream.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level.lower()),
        logger_factory=structlog.WriteLoggerFactory(stream),
    )
    handler = logging.StreamHandler(stream)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name, *shared],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
        )
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel(logging.WARNING)
    for name in ("slack_bolt", "slack_sdk"):
        logging.getLogger(name).setLevel(logging.ERROR)
