"""The list of approvals given in advance."""

from bot.queries.list_pages import GrantPage, GrantRow
from bot.text.characters import visible
from handlers.views import rows, who_asked
from handlers.views.blocks import Block, Piece, Renderer, actions, bold, button, fit, message, rich


def listing(page: GrantPage, renderer: Renderer) -> Block:
    blocks = rows.pause_notice(page.pauses, renderer)
    title = f"Approvals given in advance: {page.total:,}"
    if not (page.rows or page.total):
        title = "No approvals have been given in advance."
    blocks.append(rich(renderer.line(bold(title))))
    shown = rows.layout_of((row.id for row in page.rows), paged=page.is_paged)
    for row in page.rows:
        label, action = ("Revoke", "revoke") if row.until else ("⚪ Ended", rows.REFRESH)
        blocks.append(rich(*_lines(row, renderer, ignored=row.id == page.ignored)))
        blocks += actions(f"grants:{shown}:{row.id}", [button(label, action, f"{row.id}:")])
    return message(title, blocks + rows.page_buttons("grants", shown, page))


def _lines(row: GrantRow, renderer: Renderer, *, ignored: bool) -> list[Block]:
    covers: list[Piece] = [f"{row.id} · {fit(visible(row.tool), 80)}"]
    covers += [" for ", (row.requester,)] if row.requester else []
    if (place := row.place) and who_asked.is_dm(place):
        covers.append(" in a DM")
    elif place:
        covers += [" in ", {"type": "channel", "channel_id": place.channel}]
        if place.thread_ts:
            covers += [" · ", renderer.link("Open the thread", place.channel, place.thread_ts)]
    if ignored and row.until:
        return [renderer.line(*covers), renderer.line(bold(rows.NOT_COUNTED))]
    end: list[Piece] = [" until ", row.until] if row.until else [". It has ended."]
    return [renderer.line(*covers), renderer.line("Given by ", (row.owner,), *end)]
