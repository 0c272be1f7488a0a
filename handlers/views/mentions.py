"""A person's words, with the people, groups and channels that they mention shown by name."""

from bot.text.mentions import TAG, with_names
from handlers.views.blocks import Block, Renderer, fit_ends, text


def quoted_words(words: str, renderer: Renderer, room: int) -> Block:
    """Quote the words within `room`. Names are mere text, so that nobody is pinged."""
    named = fit_ends(with_names(words, renderer.names), room)
    elements: list[Block] = []
    position = 0
    for tag in [tag for tag in TAG.finditer(named) if tag["channel"]][:2]:
        channel = {"type": "channel", "channel_id": tag["channel"]}
        elements += [text(named[position : tag.start()]), channel]
        position = tag.end()
    elements.append(text(TAG.sub("#a channel", named[position:])))
    return {"type": "rich_text_quote", "elements": [e for e in elements if e.get("text") != ""]}
