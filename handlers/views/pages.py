"""All that there is to approve, uncut, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.text.characters import visible, visible_lines
from handlers.views import attachments, call_text, cards
from handlers.views.blocks import Block, Renderer, actions, bold, button, chunks, code, rich
from handlers.views.code import call_lines
from store.records.requests import Request

_BLOCKS_A_PAGE = 45


@dataclass(frozen=True)
class CallPage:
    requests: Sequence[Request]
    attached: Sequence[str] = ()
    """The texts of the first request's attachments. No request of a summary has any."""
    wanted: int = 0

    @cached_property
    def _all(self) -> list[Block]:
        calls = "\n\n".join(map(_whole, self.requests))
        blocks = [rich(code(chunk)) for chunk in chunks(calls)]
        for one, text in zip(self.requests[0].ask.attachments, self.attached, strict=True):
            blocks.append(rich(Renderer().line(bold(attachments.heading(one)))))
            blocks += [rich(code(chunk)) for chunk in chunks("\n".join(attachments.lines(text)))]
        return blocks

    @property
    def count(self) -> int:
        return -(-len(self._all) // _BLOCKS_A_PAGE)

    @property
    def number(self) -> int:
        """The first is 1."""
        return self.wanted % self.count + 1

    @property
    def shown(self) -> list[Block]:
        return self._all[(self.number - 1) * _BLOCKS_A_PAGE :][:_BLOCKS_A_PAGE]

    def blocks(self, action: str, subject: str) -> list[Block]:
        """Draw it. `action` and `subject` are those of the button to the next page."""
        label = "Next page" if self.number < self.count else "First page"
        turn = button(label, action, f"{subject}:{self.number % self.count}")
        return self.shown + actions(f"modal::{subject}", [turn] if self.count > 1 else [])


def _whole(request: Request) -> str:
    warning = [f"WARNING: {found}"] if (found := call_text.warning(request)) else []
    is_question = request.ask.kind != "approval" and request.ask.description
    question = [visible_lines(request.ask.description)] if is_question else []
    first = f"{visible(request.ask.tool)} ({request.id})"
    call = [*call_lines(request), *(f"• {it}" for it in call_text.detail_lines(request))]
    return "\n".join([first, *warning, *question, *call, *cards.fact_lines(request)])
