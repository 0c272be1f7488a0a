"""Plans, diffs and other texts that a caller attaches to a request."""

from typing import Any

from store.records.base import Frozen, Record


class Attachment(Frozen):
    """What a request keeps of one, which is little, since a request is loaded often."""

    name: str
    sha256: str
    """Of the bytes that the caller sent."""
    lines: int = 0
    summary: str = ""
    """Such as a diff's counts."""
    excerpt: str = ""
    is_whole: bool = False
    """The excerpt is all of it."""
    guess: str = ""
    """Its encoding, if that was only guessed."""

    def in_brief(self) -> dict[str, Any]:
        """What names it in the audit trail."""
        return self.model_dump(include={"name", "sha256", "lines", "summary"})


class AttachedTexts(Record):
    """A request's attachments in their order, masked. It has the request's ID and its life."""

    table = "attached"

    texts: tuple[str, ...]
