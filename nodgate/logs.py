"""Logs: JSON, or readable lines on a terminal. Secrets are masked on the way out."""

import logging
import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TextIO

import structlog
from structlog.typing import EventDict, Processor

from bot.text.redaction import MASK, scrub
from store.records.events import AuditEvent

log = structlog.get_logger()
_FLOORS = {
    **dict.fromkeys(
        ("agent_framework", "aiohttp", "asyncio", "azure", "httpx", "httpcore", "mcp", "openai"),
        logging.WARNING,
    ),
    **dict.fromkeys(("httpx2", "httpcore2"), logging.WARNING),
    **dict.fromkeys(("slack_bolt", "slack_sdk"), logging.ERROR),
}
"""Below these levels they log whole payloads. At debug level any library may, so none is heard."""
_INPUT = re.compile(r"input_value=.*?(?=, input_type=|$)", re.MULTILINE)
"""Pydantic quotes what it refuses, cut so that a secret in it could not be recognised."""
_NEVER_SECRET = ("timestamp", "level", "request", "thread", "by", "_record")


def configure(level: str, *, secrets: Iterable[str] = (), stream: TextIO | None = None) -> None:
    stream = stream or sys.stderr
    ours = tuple(filter(None, secrets))

    def masked(_: Any, __: str, event: EventDict) -> EventDict:
        hidden = (*ours, *event.pop("secrets", ()))
        return {
            name: value if name in _NEVER_SECRET else _masked(value, hidden)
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
    # On the handler too, because a library or the agent's file may lower a logger's level again.
    handler.addFilter(
        lambda record: record.levelno >= _FLOORS.get(record.name.partition(".")[0], logging.INFO)
    )
    floor = max(logging.getLevelNamesMapping()[level.upper()], logging.INFO)
    logging.basicConfig(handlers=[handler], level=floor, force=True)
    logging.captureWarnings(True)
    for name, least in _FLOORS.items():
        logging.getLogger(name).setLevel(max(least, floor))


def log_event(event: AuditEvent) -> None:
    log.info(event.event, request=event.request, thread=event.thread, by=event.by)


def _masked(value: object, secrets: tuple[str, ...]) -> object:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, dict):
        return {name: _masked(item, secrets) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, secrets) for item in value]
    text = str(value)
    return _masked_name(text, secrets) if len(text) <= 40 else _masked_text(text, secrets)


def _masked_text(text: str, secrets: tuple[str, ...]) -> str:
    text = _INPUT.sub(f"input_value={MASK}", text)
    if "\\" in text:  # A secret may be there as JSON or as repr escapes it.
        return scrub(text, (*secrets, *(repr(secret)[1:-1] for secret in secrets)))
    return scrub(text, [secret for secret in secrets if secret.strip() in text])


_masked_name = lru_cache(maxsize=256)(_masked_text)
"""Most lines repeat the same few names."""
