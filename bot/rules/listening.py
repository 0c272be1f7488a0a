"""Which messages of a thread are meant for the bot, and which of those say to stop."""

import re
from collections.abc import Iterable

from store.records.activity import Line, order
from store.records.threads import Thread

RESET_WORDS = ("reset", "start over")
_EMOJI = re.compile(r":[a-z0-9_+-]+:")
_STOP = (
    r"(?:(?:stop|cancel|abort|halt|withdraw)"
    r"(?: (?:it|that|this|all|everything|(?:the|that|this|my) request))?"
    r"|never ?mind(?: that)?|nvm|forget (?:about )?(?:it|that)|scratch that"
    r"|(?:dont|do not) (?:do|run) (?:it|that|this))"
)
_FILLER = r"(?:please|pls|no|wait|oh|oops|actually|sorry|ok|okay|just|and|now|right now|thanks)"
_STOP_MESSAGE = re.compile(rf"(?:{_FILLER} )*{_STOP}(?: (?:{_STOP}|{_FILLER}))*")
_LONGEST_STOP = 80


def is_instruction(line: Line, others: Iterable[Line], thread: Thread, listen: str) -> bool:
    """Whether a message is for the agent, given the thread's other messages. If not, it is talk.

    Without a mention it must continue its author's own instruction: nobody else has written
    since, and the author has not turned to anybody else.
    """
    if line.addressed:
        return True
    # An app must mention us each time, or two bots could answer each other for ever.
    if line.by_app or listen == "mentions":
        return False
    if listen == "everything":
        return True
    between = [each for each in others if order(thread.asked_ts) < order(each.ts) < order(line.ts)]
    for each in sorted([*between, line], key=lambda each: order(each.ts), reverse=True):
        if each.author != line.author or each.relayed:
            return False
        if each.addressed:
            return True
        if each.names_others:
            return False
    return line.author == thread.requester and order(thread.asked_ts) < order(line.ts)


def is_stop(text: str) -> bool:
    """Whether the whole message says to stop. "cancel order 55" and "stop?" do not."""
    if len(text) > _LONGEST_STOP or "?" in text:
        return False
    words = re.findall(r"[^\W_]+", re.sub("['’]", "", _EMOJI.sub(" ", text.lower())))  # noqa: RUF001
    return _STOP_MESSAGE.fullmatch(" ".join(words)) is not None


def is_reset(text: str) -> bool:
    return text.lower().strip(" .!") in RESET_WORDS
