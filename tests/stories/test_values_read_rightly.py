"""What an approver reads on a card, and what is made of what they type."""

from decimal import Decimal

import pytest
from agent_framework import Agent, tool

from handlers.inbound import messages, modals
from tests.support import agent
from tests.support.world import POLICY, call


async def edit(world, card, **values):
    await world.press("ben", card, "Edit and approve…")
    return await world.submit("ben", values)


async def test_another_currency_is_refused_and_a_sum_with_thousands_is_paid(world):
    await world.start(POLICY + "  edit: true")
    card = await world.ask("pay", to="acme", amount=50)
    assert "in USD, not €" in (await edit(world, card, amount="€480")).errors["amount"]
    await world.submit("ben", {"amount": "1,200", "currency": "EUR"})
    assert [(one["amount"], one["currency"]) for _, one in world.effects] == [(1200, "EUR")]


async def test_a_decimal_keeps_every_digit_and_an_untouched_number_stays(world):
    @tool(approval_mode="always_require")
    def send(amount: Decimal, rate: float) -> str:
        agent.effect("send", amount=str(amount), rate=rate)
        return "sent"

    await world.start(POLICY + "  edit: true", agent=Agent(world.model, tools=[send]))
    card = await world.ask("send", amount="5.000", rate=1.125)
    await edit(world, card, amount="12,345,678,901,234,567.10")
    assert world.effects == [("send", {"amount": "12345678901234567.10", "rate": 1.125})]


async def test_what_deceives_is_pointed_out_wherever_the_call_is_shown(world):
    await world.start()
    names = ["p\u0430ypal.com\u3164", *"abcde"]
    said = await world.say("ana", " ".join(call("delete_branch", name=name) for name in names))
    card, summary = world.cards(said)[0], world.slack.dms("ben")[0]
    for view in (card, summary, await world.command("ben"), await world.home("ben")):
        assert "holds the Cyrillic small letter a" in view.shown
        assert "com\\u3164" in view.shown
    assert "Warning" not in world.cards(said)[1].shown
    assert all(words in card.text for words in ("Warning", "force: false", "Waiting for Ben"))
    assert "Warning" in summary.text


async def test_mentions_in_the_requesters_words_are_names_that_ping_nobody(world):
    await world.start()
    card = await world.say(
        "ana", f"promote @zed in #ops for @finance {call('explode', detail='x')}"
    )
    assert "promote @Zed in #ops for @finance" in world.dm_cards("ben")[0].shown
    assert [ping for ping in world.slack.pings_for("zed") if ping.message is not card] == []


@pytest.mark.parametrize("bug", [KeyError, ValueError, RuntimeError])
async def test_our_own_error_keeps_the_modal_open_and_says_so(world, monkeypatch, bug):
    async def broken(*_, **__):
        raise bug("a bug of ours")

    world.faults.remove("listener.failed")
    await world.start()
    card = await world.ask()
    await world.press("ben", card, "Deny with reason…")
    with monkeypatch.context() as patch:
        patch.setattr(modals, "submit", broken)
        assert "Try again" in (await world.submit("ben", {"Reason": "no"})).errors["Reason"]
    await world.submit("ben", {"Reason": "no"})
    assert "Denied by @ben. Reason: no" in card.shown


async def test_a_home_that_we_failed_to_open_comes_with_slacks_resend(world, monkeypatch):
    async def broken_once(*_):
        monkeypatch.undo()
        raise KeyError("a bug of ours")

    world.faults.remove("listener.failed")
    await world.start(http=True)
    monkeypatch.setattr(messages, "on_home_opened", broken_once)
    await world.slack.open_home("ben")
    assert "Waiting for you" in (await world.until(lambda: world.slack.home("ben"))).shown
