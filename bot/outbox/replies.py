"""How much of a reply is kept, and how much of that is posted as messages."""

import asyncio
from collections.abc import Iterable

from bot.text.redaction import scrub_and_clip

MOST_MESSAGES = 3
LONGEST = 1_000_000
"""Characters, of a reply that goes as a file."""
_QUICK_TO_SCRUB = 5_000


async def safe_reply(text: str, secrets: Iterable[str] = ()) -> str:
    """Scrub a reply of any size and cut it to what is kept, without blocking the event loop."""
    if len(text) <= _QUICK_TO_SCRUB:
        return scrub_and_clip(text, LONGEST, secrets)
    kept = await asyncio.to_thread(scrub_and_clip, text, LONGEST, secrets)
    return kept if len(text) <= LONGEST else f"{kept}\n\n[Cut after {LONGEST:,} characters.]"
