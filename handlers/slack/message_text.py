"""Reading all that a person sees in a Slack message, wherever Slack keeps it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.sax.saxutils import escape, unescape

from bot.thread_reader import Message
from handlers.slack.client import Identity, Payload
from store.records.messages import Quote, SharedFile
from store.text import storable

_TOKEN = re.compile(r"<([^<>|\s]+)(?:\|([^<>]*))?>")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?://)?", re.I)
_PEOPLE = re.compile(r"<@(\w+)|<!(subteam\^|here|channel|everyone)")
_PREVIEW_KEYS = ("is_share", "is_msg_unfurl", "is_app_unfurl", "original_url", "from_url")
_STYLES = {"code": "`", "bold": "*", "italic": "_", "strike": "~"}
_BLOCK_PARTS = ("title", "subtitle", "text", "body", "description", "fields", "elements")
_CONTROLS = ("button", "overflow", "input", "actions")


def read_message(payload: Payload, us: Identity) -> Message:
    """Read a message from an event or from a thread. A mention in a forward counts for nothing."""
    markup, quotes = _markup(payload), _quotes(payload)
    mention = re.compile(rf"<@{us.user}(?:\|[^<>]*)?>[:,]? ?")
    user, app = payload.get("user"), payload.get("bot_id") or ""
    name = payload.get("username") or (payload.get("bot_profile") or {}).get("name") or "A workflow"
    return Message(
        ts=payload["ts"],
        text=as_typed(mention.sub("", markup)).strip(),
        user=user,
        app=app,
        sender="" if user else storable(name),
        quotes=tuple(quotes),
        files=_files(payload),
        mentions_bot=bool(mention.search(markup)),
        names_others=any(
            group or who not in (us.user, user) for who, group in _PEOPLE.findall(markup)
        ),
        ours=user == us.user or (bool(app) and app == us.bot),
    )


def as_typed(text: str) -> str:
    """Turn Slack's markup back into what was typed. People keep their IDs, which tools need."""
    return storable(unescape(_TOKEN.sub(_typed_token, text)))


def shared_file(file: Payload) -> SharedFile:
    stored_here = not (file.get("is_external") or file.get("mode") == "external")
    url = file.get("url_private_download") or file.get("url_private") or ""
    return SharedFile(
        id=file["id"],
        name=storable(file.get("name") or file.get("title") or ""),
        media_type=file.get("mimetype") or "",
        size=file.get("size") or 0,
        url=url if stored_here else "",
        link=file.get("permalink") or "",
    )


def _typed_token(token: re.Match[str]) -> str:
    target, label = token[1], token[2]
    if target.startswith("@"):
        return f"<{target}>"
    if target.startswith("#"):
        return f"#{label}" if label else f"<{target}>"
    if target.startswith("!"):
        if target[1:] in ("here", "channel", "everyone"):
            return f"@{target[1:]}"
        return label or token[0]
    if not (scheme := _SCHEME.match(target)):
        return token[0]
    if label == target[scheme.end() :]:
        return label
    return f"{label} ({target})" if label and label != target else target


def _files(payload: Payload) -> tuple[SharedFile, ...]:
    return tuple(shared_file(file) for file in payload.get("files") or () if file.get("id"))


def _is_preview(attachment: Payload) -> bool:
    return any(attachment.get(key) for key in _PREVIEW_KEYS)


def _quotes(payload: Payload) -> Iterator[Quote]:
    for attachment in filter(_is_preview, payload.get("attachments") or ()):
        source = f"Preview of {attachment.get('original_url') or 'a link'}"
        if attachment.get("is_share") or attachment.get("is_msg_unfurl"):
            name = attachment.get("author_name") or attachment.get("author_subname") or "someone"
            source = f"Forwarded from {name}"
            blocks = [
                block
                for shared in attachment.get("message_blocks") or ()
                for block in (shared.get("message") or {}).get("blocks") or ()
            ]
            markup = _markup(attachment | {"blocks": blocks or attachment.get("blocks")})
        else:
            markup = _attachment(attachment)
        yield Quote(
            source=storable(source),
            text=as_typed(markup),
            author=attachment.get("author_id"),
            files=_files(attachment),
        )


def _markup(payload: Payload) -> str:
    """The author's own part of a message, in Slack's markup."""
    text, blocks = payload.get("text") or "", payload.get("blocks") or ()
    if text and payload.get("user") and not payload.get("bot_id"):
        # A person's `text` is repeated as rich text, and lacks only such things as a table.
        parts = [text, *(_block(block) for block in blocks if block.get("type") != "rich_text")]
    else:
        # Beside an app's blocks, `text` is what its notification said, and may repeat them.
        parts = [_block(block) for block in blocks]
        if not any(parts) or _letters(text) not in _letters("".join(parts)):
            parts.insert(0, text)
    own = [each for each in payload.get("attachments") or () if not _is_preview(each)]
    return _lines([*parts, *map(_attachment, own)])


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _attachment(attachment: Payload) -> str:
    title, link = attachment.get("title"), attachment.get("title_link")
    fields = attachment.get("fields") or ()
    shown = [
        attachment.get("pretext"),
        attachment.get("author_name"),
        f"{title} ({link})" if title and link else title,
        attachment.get("text"),
        *(": ".join(str(f[key]) for key in ("title", "value") if f.get(key)) for f in fields),
        *map(_block, attachment.get("blocks") or ()),
        attachment.get("footer"),
    ]
    return _lines(shown) or attachment.get("fallback") or ""


def _block(block: Any) -> str:
    """The text of a block or an element. Of a kind that is new to us, the usual parts are read."""
    if isinstance(block, list):
        return _lines(map(_block, block))
    if not isinstance(block, dict):
        return block if isinstance(block, str) else ""
    kind = block.get("type", "")
    if kind == "rich_text_list":
        indent, numbered = "  " * block.get("indent", 0), block.get("style") == "ordered"
        items = enumerate(map(_block, block.get("elements") or ()), 1)
        return _lines(f"{indent}{f'{n}.' if numbered else '•'} {item}" for n, item in items)
    if kind.startswith("rich_text_"):
        text = "".join(map(_inline, block.get("elements") or ()))
        if kind == "rich_text_quote":
            return _lines(f"&gt; {line}" for line in text.splitlines())
        return f"```{text}```" if kind == "rich_text_preformatted" else text
    if "rows" in block:
        return _lines(" | ".join(map(_block, row)) for row in block["rows"])
    if kind in ("plain_text", "raw_text"):
        return escape(str(block.get("text", "")))
    if kind == "image":
        return f"[image: {escape(block.get('alt_text', ''))}]"
    if kind in _CONTROLS:
        return ""
    return _lines(_block(block.get(part)) for part in _BLOCK_PARTS)


def _inline(element: Payload) -> str:
    text = escape(element.get("text") or element.get("fallback") or "")
    match element.get("type"):
        case "user":
            return f"<@{element['user_id']}>"
        case "channel":
            return f"<#{element['channel_id']}>"
        case "usergroup":
            return f"<!subteam^{element['usergroup_id']}>"
        case "broadcast":
            return f"<!{element['range']}>"
        case "emoji":
            return f":{element['name']}:"
        case "link":
            url = escape(element["url"])
            return f"<{url}|{text}>" if text else f"<{url}>"
    for style, mark in _STYLES.items():
        if (element.get("style") or {}).get(style):
            text = f"{mark}{text}{mark}"
    return text


def _lines(parts: Iterable[str | None]) -> str:
    return "\n".join(str(part) for part in parts if part)
