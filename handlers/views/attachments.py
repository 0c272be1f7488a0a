"""A request's attachments on its card, which knows only an excerpt of each."""

from bot.text.changes import counted
from bot.text.characters import as_code, visible
from handlers.views import call_text
from handlers.views.blocks import Block, Renderer, bold, code, fit, fit_ends, size
from store.records.attachments import Attachment
from store.records.requests import Request

_LEAST_EXCERPT = 200


def section(request: Request, renderer: Renderer, room: int) -> tuple[list[Block], bool]:
    """Draw them within `room`, and say whether there is more to read."""
    attached, elements, cut = request.ask.attachments, [], False
    share = room // max(len(attached), 1)
    if share < 100:
        return [renderer.line(bold(f"📎 {counted(len(attached), 'attachment')}"))], True
    for one in attached:
        name, rest = fit_ends(visible(one.name), 50), fit(about(one), min(share - 60, 200))
        elements.append(renderer.line("📎 ", bold(name), f" · {rest}"))
        left = share - size(name + rest)
        if left < _LEAST_EXCERPT:
            cut = True
            continue
        shown, is_cut = call_text.excerpt(lines(one.excerpt), left, most=100)
        elements += [code(shown)] if shown.strip() else []
        cut |= is_cut or not one.is_whole
    return elements, cut


def about(attachment: Attachment) -> str:
    guess = attachment.guess and f"read as {attachment.guess}, which is a guess"
    facts = [visible(attachment.summary), counted(attachment.lines, "line"), guess]
    return " · ".join(filter(None, facts))


def heading(attachment: Attachment) -> str:
    return f"📎 {visible(attachment.name)} · {about(attachment)}"


def lines(text: str) -> list[str]:
    return [as_code(line) for line in text.split("\n")]
