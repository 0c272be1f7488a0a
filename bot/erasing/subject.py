"""What is to be erased, and what is left of a stored value without it. Pure.

It works on JSON, not on records, so that it serves every format and every field that is added.
"""

import json
import re
import secrets
from collections.abc import Collection
from typing import Any

from bot.erasing.spellings import MARK, Spellings

_FREE = {"arguments", "masked", "reply", "facts", "result", "value", "form", "links"}
"""Fields in which the keys and numbers are a user's too."""
_FREE_IN = {("ask", "details"), ("shown", "details"), ("edit", "before")}
_PROSE = {"text", "texts", "words", "reason", "outcome", "detail", "title", "key", "label"}
_PROSE |= {"markdown", "excerpt", "secrets", "outside", "error", "description", "summary"}
_PROSE |= {"name", "branch", "claimant", "machine"}
"""Fields that someone outside fills in, even where the value looks like a hash or an ID."""
_OURS = {"id", "request", "thread", "session", "tool", "event", "kind", "table", "lane", "verb"}
_OURS |= {"action", "how", "status", "state", "cause", "why", "did", "what", "index", "zone"}
_OURS |= {"agent", "role", "type", "checkpoint", "self_approval", "tools"}
"""Fields in which a single word is a name that the code reads, and stays."""
_WORD = re.compile(r"[\w.:/+=@*?\[\]-]+")
_OUR_VALUE = re.compile(r"[\d:.TZ+-]+|[0-9a-f-]{12,}|[A-Z0-9]{1,13}")
"""A time, a hash or an ID, which holds a text only by chance."""
_AUTHORS = ("by", "author", "user", "requester", "owner")
_THEIRS = {"text": MARK, "words": MARK, "reason": MARK, "speaker": {}, "quotes": [], "files": []}
_THEIRS |= {"machine": MARK, "address": MARK}
_SAME_AUTHOR = ("origin", "details", "shown")
_WHAT_AN_ACTION_DOES = ("by", "whom", "subject", "arguments")
_JSON = re.compile(r"(\d+ (?:\w+ )?)?([{\[].*)", re.DOTALL)
_CALLERS_NAME = re.compile(r"((?:ticket|run|series|index:(?:label|caller|series)):)(.*)")


class Subject:
    """Some texts; or a person, whose ID gives way to one that stands for nobody."""

    def __init__(
        self, texts: Collection[str], person: str = "", users: Collection[str] = ()
    ) -> None:
        """`users` are their accounts' names, which may be plain words and so count only alone."""
        self._users = users
        self.person, self._texts = person, Spellings(texts, are_names=bool(person))
        self._id = re.compile(
            rf"(?<![A-Z0-9]){re.escape(person)}(?![A-Z0-9])" if person else "(?!)"
        )
        self._stand_in = f"UERASED{secrets.token_hex(3).upper()}"

    def is_in(self, text: str) -> bool:
        return bool(self._id.search(text)) or self._texts.are_in(text)

    def renamed(self, name: str) -> str:
        """The name of a key, or a member of one, without it."""
        if found := _CALLERS_NAME.fullmatch(name):
            name = found[1] + self._texts.erased_from(found[2])
        return self._id.sub(self._stand_in, name)

    def erased_from(
        self, value: Any, name: str = "", *, free: bool = False, own: bool = False
    ) -> Any:
        """`name` is that of the value's field. With `own`, the person has written what is in it."""
        if isinstance(value, dict) and free:
            keys = (self.erased_from(key, free=True) for key in value)
            return dict(zip(keys, self.erased_from([*value.values()], free=True), strict=True))
        if isinstance(value, dict):
            return self._from_fields(value, name, own)
        if isinstance(value, list):
            return [self.erased_from(item, name, free=free) for item in value]
        if isinstance(value, str) and value in self._users and (free or name == "actor"):
            return MARK
        if isinstance(value, str):
            return self._from_text(value, name, free) if self.is_in(value) else value
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return MARK if free and is_number and self.is_in(str(value)) else value

    def _from_fields(self, fields: dict[str, Any], parent: str, own: bool) -> dict[str, Any]:
        if self.person:
            own = self._is_author(fields) or (own and parent in _SAME_AUTHOR)
            fields = self._without_own(fields, own)
        is_instruction = "text" in fields and fields.keys() & {"thread", "edited_ts"}
        if is_instruction and self._texts.are_in(str(fields["text"])):
            fields = fields | {"text": MARK}  # The agent must not act on a part of it.
        left = {}
        for name, value in fields.items():
            if "verb" in fields and name in _WHAT_AN_ACTION_DOES:
                left[name] = value  # It has not been judged yet, and would do something else.
                continue
            free = name in _FREE or (parent, name) in _FREE_IN
            called = parent if parent in _PROSE else name
            left[self._id.sub(self._stand_in, name)] = self.erased_from(
                value, called, free=free, own=own
            )
        return left

    def _is_author(self, fields: dict[str, Any]) -> bool:
        named = fields["call"] if isinstance(fields.get("call"), dict) else fields
        return any(named.get(name) in (self.person, [self.person]) for name in _AUTHORS)

    def _without_own(self, fields: dict[str, Any], own: bool) -> dict[str, Any]:
        """Without the person's words, and the name that is kept under their ID."""
        gone = {name: blank for name, blank in _THEIRS.items() if own and fields.get(name)}
        if isinstance(fields.get(self.person), str):
            gone[self.person] = MARK
        if edits := fields.get("reworded"):
            theirs = {line["ts"] for line in fields.get("lines", ()) if self._is_author(line)}
            gone["reworded"] = {
                ts: {"edited_ts": edit["edited_ts"], "text": MARK} if ts in theirs else edit
                for ts, edit in edits.items()
            }
        return fields | gone

    def _from_text(self, text: str, name: str, free: bool) -> str:
        if name not in _PROSE and (found := _JSON.fullmatch(text)):
            try:
                inner = json.loads(found[2])
            except (ValueError, RecursionError):
                pass
            else:
                if (left := self.erased_from(inner, free=free)) != inner:
                    text = (found[1] or "") + json.dumps(left, separators=(",", ":"))
                if not free:
                    return text
        is_ours = _OUR_VALUE.fullmatch(text) or (name in _OURS and _WORD.fullmatch(text))
        if free or name in _PROSE or not is_ours:
            text = self._texts.erased_from(text)
        return self._id.sub(self._stand_in, text)
