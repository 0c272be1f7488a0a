"""A person's words, with the people, groups and channels that they mention shown by name."""

import re

from handlers.views.blocks import Block, Renderer, fit_ends, text

MOST_MENTIONS = 8
_TAG = re.compile(
    r"<(?:(?:@|!subteam\^)(?P<id>[UWS][A-Z0-9]{1,20})|#(?P<channel>[CG][A-Z0-9]{1,20})"
    r"|!(?P<all>here|channel|everyone))(?:\|(?P<label>[^<>\n]{0,80}))?>"
)


def mentioned_in(words: str) -> list[str]:
    """The IDs of the first people and groups that the words mention, whose names are needed."""
    ids = dict.fromkeys(tag["id"] for tag in _TAG.finditer(words) if tag["id"])
    return list(ids)[:MOST_MENTIONS]


def quoted_words(words: str, renderer: Renderer, room: int) -> Block:
    """Quote the words within `room`. Names are mere text, so that nobody is pinged."""
    named = fit_ends(_TAG.sub(lambda tag: _name(tag, renderer), words), room)
    elements: list[Block] = []
    position = 0
    for tag in [tag for tag in _TAG.finditer(named) if tag["channel"]][:2]:
        channel = {"type": "channel", "channel_id": tag["channel"]}
        elements += [text(named[position : tag.start()]), channel]
        position = tag.end()
    elements.append(text(_TAG.sub("#a channel", named[position:])))
    return {"type": "rich_text_quote", "elements": [e for e in elements if e.get("text") != ""]}


def _name(tag: re.Match[str], renderer: Renderer) -> str:
    if tag["channel"]:  # Without a label it stays, for Slack to name it to those who may know.
        return f"#{tag['label']}" if tag["label"] else tag[0]
    if tag["all"]:
        return f"@{tag['all']}"
    id = tag["id"]
    known = renderer.names.get(id, id)
    name = known if known != id else tag["label"] or ("a group" if id[0] == "S" else "someone")
    return f"@{name.removeprefix('@')}"
