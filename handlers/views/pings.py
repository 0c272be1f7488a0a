"""Reminders, digests and private notes. None is redrawn, so they say only what stays true."""

from collections.abc import Sequence
from datetime import datetime

from bot.rules import titles
from handlers.views.blocks import Block, Piece, Renderer, actions, bold, button, fit, message, rich
from handlers.views.cards import where_replies_go
from store.records.base import Place
from store.records.notes import Note, note
from store.records.outbox import Offer
from store.records.requests import Request


def reminder(
    requests: Sequence[Request], renderer: Renderer, link: Block | None, *, veiled: bool
) -> Block:
    request, title = requests[0], titles.title(requests[0])
    more = f" and {len(requests) - 1} more" if len(requests) > 1 else ""
    first = renderer.line(
        "Reminder: ", bold(fit(title, 400)), f" ({request.id}){more} had no decision yet."
    )
    deadline: list[Piece] = ["Its deadline: ", request.deadline, ". "] if request.deadline else []
    second = renderer.line(*deadline, link or note("See $command for where it stands."))
    third = renderer.line(where_replies_go(request, invite=False, veiled=veiled))
    return message(f"Reminder: {title}", [rich(first, second, third)])


def note_message(said: Note, to: Place | None, offer: Offer | None, renderer: Renderer) -> Block:
    """Draw a note, with the link to a thread and the button that it may have."""
    link = to and to.thread_ts and renderer.link("Open the thread", to.channel, to.thread_ts)
    drawn = renderer.message(said, " ", link) if link else renderer.message(said)
    if offer:
        way = button(offer.label, offer.action, f"{offer.subject}:")
        drawn["blocks"] += actions(f"offer::{offer.subject}", [way])
    return drawn


def digest(count: int, now: datetime, renderer: Renderer) -> Block:
    needed = "1 request needed" if count == 1 else f"{count:,} requests needed"
    line = renderer.line(
        bold(f"{needed} your answer"), " as of ", now, note(". $command lists those that wait now.")
    )
    way_in = actions("digest::", [button("Show what waits", "list", ":", "primary")])
    return message(f"{needed} your answer", [rich(line), *way_in])
