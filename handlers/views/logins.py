"""Confirming a login, and the list of logins."""

from collections.abc import Sequence

from bot.policy.callers import CallerRule
from bot.text.characters import visible
from handlers.views.blocks import Block, Piece, Renderer, actions, bold, button, fit, message, rich
from store.records.logins import Login

_SURFACE = "login"
CONFIRMING = "confirm"


def confirmation(login: Login, rule: CallerRule, days: int, renderer: Renderer) -> Block:
    title = "Let this terminal ask as you?"
    tools = fit(", ".join(rule.tools), 500) or "any tool"
    lines = rich(
        renderer.line(bold(title)),
        renderer.line(*_where(login), ", ", login.asked_at, "."),
        renderer.line(
            f"For {days} days it can ask for {tools} in your name, and gets what the policy "
            f"allows you{'. It can also instruct the agent as you' if rule.runs else ''}. "
            "It can never approve."
        ),
        renderer.line(
            bold("Go on only if you ran nodgate login yourself just now."),
            " If someone sent you this code, you would let them in.",
        ),
    )
    buttons = [
        button("Yes, that is my terminal", "confirm_login", f"{login.id}:"),
        button("Not mine", "revoke_login", f"{login.id}:", "danger"),
    ]
    return message(title, [lines, *actions(f"{_SURFACE}:{CONFIRMING}:{login.id}", buttons)])


def listing(logins: Sequence[Login], total: int, renderer: Renderer) -> Block:
    title = f"Logins: {total:,}" if total else "No logins. To make one, run: nodgate login"
    blocks = [rich(renderer.line(bold(title)))]
    for login in logins:
        used = f" · last used {login.used_at:%d %b} · until {login.until:%d %b %Y}"
        blocks.append(rich(renderer.line((login.owner or "",), " · ", *_where(login), used)))
        revoke = button("Revoke", "revoke_login", f"{login.id}:")
        blocks += actions(f"{_SURFACE}::{login.id}", [revoke])
    if total > len(logins):
        more = f"Those are the newest. For one person's: {renderer.command} logins @name"
        blocks.append(rich(renderer.line(more)))
    return message(title, blocks)


def _where(login: Login) -> list[Piece]:
    machine = fit(visible(login.machine), 80)
    return [f"{login.code} · calls itself “{machine}” · from the address {login.address}"]
