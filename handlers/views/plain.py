"""Any message of ours as bare text and its buttons, for when Slack refuses its layout."""

from handlers.views.blocks import Block, chunks, plain, rich, text

_MOST_PIECES = 4
_SEPARATE_LINES = ("rich_text", "rich_text_list", "context")


def plainer(message: Block, *, rich_text: bool) -> Block:
    """Redraw a message. One that has rich text can be replaced only by some `rich_text`."""
    blocks = message["blocks"]
    words = "\n".join(filter(None, map(_words, blocks))) or message["text"]
    pieces = list(chunks(words))
    if len(pieces) > _MOST_PIECES:
        pieces[_MOST_PIECES:] = ["This is cut."]
    drawn = [
        rich({"type": "rich_text_section", "elements": [text(piece)]})
        if rich_text
        else {"type": "section", "text": plain(piece)}
        for piece in pieces
    ]
    return message | {"blocks": drawn + [block for block in blocks if block["type"] == "actions"]}


def _words(node: Block) -> str:
    kind = node["type"]
    if kind == "actions":
        return ""
    if "elements" in node:
        return ("\n" if kind in _SEPARATE_LINES else "").join(map(_words, node["elements"]))
    if kind in ("user", "channel"):
        return f"@{node['user_id']}" if kind == "user" else f"#{node['channel_id']}"
    if kind == "emoji":
        return f":{node['name']}:"
    said = node.get("url") or node.get("text") or node.get("fallback") or ""
    return _words(said) if isinstance(said, dict) else str(said)
