"""What people wrote in a request's thread, as approvers are shown it."""

from collections.abc import Sequence

from bot.rules.remarks import Unread
from bot.text.characters import visible, visible_lines
from bot.text.mentions import TAG, with_names
from handlers.views.blocks import Block, Renderer, bold, fit, fit_ends, size, text
from store.records.requests import Remark

MOST_ON_A_CARD = 3
_DID = {
    "wrote": " has since written:",
    "edited": " has since edited a message to:",
    "deleted": " has since deleted one of their messages.",
}
_DIALOG_ROOM = 90_000


def latest(remarks: Sequence[Remark], renderer: Renderer, room: int) -> tuple[list[Block], bool]:
    """Quote the last remarks within `room`, and say whether any is cut or left out."""
    shown = remarks[-MOST_ON_A_CARD:]
    share = room // max(len(shown), 1)
    cut = len(shown) < len(remarks) or any(size(visible_lines(r.words)) > share for r in shown)
    parts = [part for remark in shown for part in _remark(remark, renderer, share)]
    if left_out := len(remarks) - len(shown):
        parts.insert(0, renderer.line(bold(f"💬 Earlier messages not shown here: {left_out}")))
    return parts, cut


def everything(remarks: Sequence[Remark], unread: Unread | None, renderer: Renderer) -> list[Block]:
    """Quote all remarks, and the other messages, for a dialog."""
    share = _DIALOG_ROOM // max(len(remarks) + len(unread.lines if unread else ()), 1)
    parts = [part for remark in remarks for part in _remark(remark, renderer, share)]
    if not unread or not (unread.lines or unread.hidden):
        return parts
    parts.append(renderer.line(bold("People have written in the thread since this was asked.")))
    if unread.overflows:
        parts.append(renderer.line("These are only the latest messages. The thread has more."))
    for line in unread.lines:
        parts.append(renderer.line(fit(visible(line.sender), 80) or (line.author,), ":"))
        parts.append(quoted_words(visible_lines(line.text) or "…", renderer, share))
    if hidden := unread.hidden:
        are = "1 message is" if hidden == 1 else f"{hidden} messages are"
        parts.append(renderer.line(f"{are} not shown here, since the thread is private."))
    return parts


def _remark(remark: Remark, renderer: Renderer, room: int) -> list[Block]:
    lead = renderer.line("💬 ", (remark.user,), bold(_DID[remark.did]))
    words = visible_lines(remark.words)
    return [lead, quoted_words(words, renderer, room)] if words else [lead]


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
