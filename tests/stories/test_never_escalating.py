"""Under `escalate: never`, the admins are told, and have only their override."""

import pytest

from bot.policy.errors import PolicyError
from bot.policy.loader import parse_policy
from tests.support.world import id_of

NEVER = 'admins: [UADA, UZED]\ndefaults: {approvers: "@finance", quorum: 2, escalate: never}'


def notes(world, who="ada"):
    return [message.shown for message in world.slack.dms(who)]


async def test_after_silence_the_admins_are_told_once_and_can_only_override(world):
    await world.start(NEVER)
    card = await world.ask()
    assert "Goes to the admins" not in card.shown
    await world.advance(minutes=59)
    assert notes(world) == []
    await world.advance(minutes=2)
    await world.advance(hours=25)
    for admin in ("ada", "zed"):
        [told] = notes(world, admin)
        assert f"override {id_of(card)} approve|deny" in told
        await world.press(admin, card, "Approve")
    assert (world.effects, (await world.request(card)).routing.votes) == ([], ())
    await world.command("ada", f"override {id_of(card)} approve Finance is at an offsite.")
    assert len(world.effects) == 1


async def test_when_the_approvers_are_away_the_admins_are_told_at_once(world):
    await world.start(NEVER)
    await world.command("fin", "away until Monday")
    card = await world.ask()
    [told] = notes(world)
    assert "cannot reach enough approvers" in told
    await world.press("ada", card, "Approve")
    await world.press("fay", card, "Approve")
    assert world.effects == []
    await world.command("fin", "back")
    await world.press("fin", card, "Approve")
    assert len(world.effects) == 1


async def test_when_the_requester_leaves_too_few_no_admin_fills_in(world):
    await world.start(NEVER)
    card = await world.ask(who="fin")
    await world.press("fay", card, "Approve")
    await world.press("ada", card, "Approve")
    assert (world.effects, len(notes(world))) == ([], 1)


@pytest.mark.parametrize("command", ["escalate {}", "escalate {} @zed", "reassign {} @ben"])
async def test_an_admin_cannot_bring_anyone_else_in(world, command):
    await world.start(NEVER)
    card = await world.ask()
    assert "never escalates" in (await world.command("ada", command.format(id_of(card)))).shown
    assert (await world.request(card)).routing.asked == ("UFAY", "UFIN")


async def test_only_the_stage_that_says_never_is_closed_to_the_admins(world):
    stages = "[{approvers: UBEN}, {approvers: UFIN, escalate: never}]"
    await world.start(f"admins: [UADA, UZED]\ndefaults: {{stages: {stages}}}")
    card = await world.ask()
    await world.advance(minutes=61)
    await world.press("ada", card, "Approve")
    await world.advance(minutes=61)
    await world.press("zed", card, "Approve")
    assert world.effects == []
    await world.press("fin", card, "Approve")
    assert len(world.effects) == 1


def test_a_quorum_cannot_count_on_the_admins():
    with pytest.raises(PolicyError, match="needs 2 approvals, but only 1 can answer"):
        parse_policy(NEVER.replace('"@finance"', "UFIN"))
