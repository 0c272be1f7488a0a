"""A person's absences on their Home."""

from bot.text.absence_words import in_full
from handlers.views.blocks import Block, Renderer, actions, button, rich
from handlers.views.command_forms import OPEN
from store.records.absences import Absence


def on_home(absence: Absence | None, renderer: Renderer) -> list[Block]:
    """Both buttons open a form, so a double click cannot land on a row that has moved."""
    blocks = [rich(renderer.line(in_full(absence.spans)))] if absence else []
    end = [button("End an absence…", f"{OPEN}back", ":")] if absence else []
    return blocks + actions("home:away:", [button("Away…", f"{OPEN}away", ":"), *end])
