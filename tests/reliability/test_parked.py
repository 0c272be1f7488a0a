"""Parked entries end, and a no among them neither blocks for ever nor lets a yes through."""

from datetime import timedelta

import pytest

from bot.directory import NotCachedError
from bot.requests import actions
from store.change import Change
from store.lanes import Lanes
from store.records.entries import TimerDue
from tests.support.world import POLICY, call, id_of


@pytest.fixture
async def park_the_next_action(world, monkeypatch):
    """A fault of ours: the action is stored, and judging it fails until the worker gives up."""
    world.faults.remove("lane.failed")

    async def park(acting):
        async def fail(*_):
            raise RuntimeError("a fault")

        async def needs_a_look_up(*_, **__):
            raise NotCachedError

        with monkeypatch.context() as patch:
            patch.setattr(actions, "_judge", needs_a_look_up)
            patch.setattr(actions, "apply_queued", fail)
            patch.setattr("bot.worker.PARK_AFTER", 1)
            await acting
        assert len(await world.parked()) == 1

    return park


async def outlive_the_retention(world):
    await world.restart()  # A replica looks at what is parked as it starts, and then each minute.
    await world.eventually(lambda: world.store.call("EXISTS", "parked:since"))
    await world.advance(days=31)
    await world.restart()

    async def gone():
        return not await world.parked()

    await world.eventually(gone)
    await world.settle()


async def test_a_parked_post_goes_after_the_retention_period_and_no_sooner(world):
    await world.start()
    world.slack.fail("chat.postMessage", "is_archived")
    await world.say("ana", "hello")
    await world.advance(days=29)
    await world.restart()
    await world.eventually(lambda: world.store.call("EXISTS", "parked:since"))
    assert len(await world.parked()) == 1
    await outlive_the_retention(world)
    assert [event.details["kind"] for event in await world.events("entry.dropped")] == ["reply"]


@pytest.mark.parametrize("by", ["an operator", "retention"])
@pytest.mark.slow
async def test_a_dropped_denial_ends_its_request(world, park_the_next_action, by):
    await world.start("admins: UADA\ndefaults: {approvers: [UBEN, UCY], expire: never}")
    card = await world.ask()
    drawn = card.snapshot()
    await park_the_next_action(world.press("ben", card, "Deny"))
    if by == "retention":
        await outlive_the_retention(world)
    else:
        assert (await world.cli("parked", "--drop"))[1] == "Dropped: 1\n"
    await world.press("cy", drawn, "Approve")
    assert "Cancelled by nodgate. Reason: Someone's denial" in card.shown
    assert world.effects == []
    await world.say("ana", call("delete_branch", name="old"), thread=card.thread_ts)
    await world.press("cy", world.cards(card)[-1], "Approve")
    assert len(world.effects) == 1


async def test_a_dropped_pause_pauses_until_an_admin_resumes(world, park_the_next_action):
    await world.start()
    await park_the_next_action(world.command("ada", "pause"))
    await world.cli("parked", "--drop")
    card = await world.ask()
    await world.press("ben", card, "Approve")
    assert ("has paused gated tools" in world.shown(card), world.effects) == (True, [])
    await world.command("ada", "resume")
    assert len(world.effects) == 1


async def test_a_dropped_revocation_ends_its_grant(world, park_the_next_action):
    await world.start(POLICY + "  grant: 1h")
    card = await world.ask()
    await world.press("ben", card, "Approve for 1h in this thread")
    await park_the_next_action(world.command("ben", f"revoke {id_of(card)}"))
    await world.cli("parked", "--drop")
    await world.say("ana", call("delete_branch", name="more"), thread=card.thread_ts)
    assert len(world.effects) == 1
    assert "could not be judged" in world.slack.dms("ben")[-2].shown


async def test_a_parked_timer_is_tried_again_so_that_its_request_ends(world):
    await world.start()
    card = await world.ask()
    await world.kill()
    tick = TimerDue(table="request", id=id_of(card))
    change = Change(fired=[tick])
    change.push(tick)
    await world.store.commit(change)
    [lease], _ = await Lanes(world.store, "timers").acquire(timedelta(hours=1), urgent=1, others=1)
    await world.store.commit(Change().park(lease, "a fault"))
    await outlive_the_retention(world)
    assert "Expired" in card.shown
