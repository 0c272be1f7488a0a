"""Slack's tags for people, groups and channels, as names that ping nobody."""

import re
from collections.abc import Mapping

MOST_MENTIONS = 8
TAG = re.compile(
    r"<(?:(?:@|!subteam\^)(?P<id>[UWS][A-Z0-9]{1,20})|#(?P<channel>[CG][A-Z0-9]{1,20})"
    r"|!(?P<all>here|channel|everyone))(?:\|(?P<label>[^<>\n]{0,80}))?>"
)


def mentioned_in(words: str) -> list[str]:
    """The IDs of the first people and groups that the words mention, whose names are needed."""
    ids = dict.fromkeys(tag["id"] for tag in TAG.finditer(words) if tag["id"])
    return list(ids)[:MOST_MENTIONS]


def as_text(words: str, names: Mapping[str, str]) -> str:
    return TAG.sub("#a channel", with_names(words, names))


def with_names(words: str, names: Mapping[str, str]) -> str:
    """A channel without a label stays a tag, for Slack to name it to those who may know."""

    def name(tag: re.Match[str]) -> str:
        if tag["channel"]:
            return f"#{tag['label']}" if tag["label"] else tag[0]
        if tag["all"]:
            return f"@{tag['all']}"
        id = tag["id"]
        known = names.get(id, id)
        said = known if known != id else tag["label"] or ("a group" if id[0] == "S" else "someone")
        return f"@{said.removeprefix('@')}"

    return TAG.sub(name, words)
