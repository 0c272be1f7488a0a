"""Reminders, rungs and expiry."""

from datetime import timedelta

import pytest

from tests.support.world import POLICY, call, id_of


def pings(world, *people):
    return [len(world.slack.pings_for(who)) for who in people]


async def test_silence_brings_reminders_each_rung_the_admins_and_expiry(world):
    await world.start()
    card = await world.ask()
    await world.advance(minutes=9)
    assert pings(world, "ben", "lead", "ada") == [1, 0, 0]
    await world.advance(minutes=1)
    assert pings(world, "ben", "lead", "ada") == [2, 0, 0]
    assert world.slack.dms("ben")[-1].shown.startswith("Reminder: Delete branch: old")

    await world.restart()
    await world.advance(minutes=20)
    assert pings(world, "ben", "lead", "ada") == [3, 1, 0]
    assert "escalated to you" in world.dm_cards("lead")[0].shown
    assert "Waiting for Ben, Cy and Lead · escalated" in card.shown
    assert world.thread(card)[-1].shown.endswith(
        "had no answer in time, so it has gone up to Lead."
    )

    await world.advance(hours=1)
    assert world.dm_cards("ada")[0].buttons[:2] == ["Approve", "Deny"]

    await world.advance(days=1)
    assert world.effects == []
    assert len(world.copies(card)) == 5
    for copy in world.copies(card):
        assert "Expired · Nobody decided in time" in copy.shown
        assert copy.buttons == []
    assert "expired because nobody answered" in world.thread(card)[-1].shown
    assert (await world.events("request.expired"))[0].by is None


async def test_a_rung_may_answer_only_once_it_is_reached(world):
    await world.start(POLICY.replace("ULEAD", "UZED"))
    card = await world.ask()
    await world.press("zed", card, "Approve")
    assert world.effects == []
    await world.advance(minutes=30)
    await world.press("zed", card, "Approve")
    assert len(world.effects) == 1


async def test_a_press_after_the_deadline_but_before_the_timer_is_no_approval(world):
    await world.start("admins: [UBEN]\ndefaults: {expire: 15m}", tick=timedelta(hours=1))
    card = await world.ask()
    await world.store.advance(timedelta(minutes=15, seconds=1))
    await world.press("ben", card, "Approve")
    assert "has expired" in world.told("ben")
    assert "Expired" in card.shown
    assert world.effects == []
    assert await world.events("request.approved") == await world.events("request.voted") == []


async def test_an_approval_whose_batch_outlasts_its_deadline_is_not_run(world):
    await world.start()
    said = await world.say(
        "ana", f"{call('delete_branch', name='a')} {call('delete_branch', name='b')}"
    )
    first, second = world.cards(said)
    await world.press("ben", first, "Approve")
    await world.advance(days=1)
    assert "Not run" in first.shown
    assert "Expired" in second.shown
    assert world.effects == []


async def test_a_short_expiry_reaches_the_admins_halfway(world):
    await world.start(POLICY + "rules: [{tool: delete_branch, expire: 16m}]")
    await world.ask()
    await world.advance(minutes=7)
    assert pings(world, "ada") == [0]
    await world.advance(minutes=1)
    assert pings(world, "lead", "ada") == [0, 1]


async def test_a_request_that_never_expires_outlives_retention(world):
    await world.start("admins: [UBEN]\ndefaults: {expire: never, remind: never}")
    card = await world.ask()
    await world.advance(days=400)
    await world.press("ben", card, "Approve")
    assert len(world.effects) == 1


@pytest.mark.parametrize("trouble", ["empty", "deactivated", "undeliverable"])
async def test_a_request_that_reaches_no_one_goes_up_at_once(world, trouble):
    box = world.slack
    box.groups["oncall"].members[:] = [] if trouble == "empty" else ["ben"]
    if trouble == "undeliverable":
        box.fail(
            "chat.postMessage", error="messages_tab_disabled", when=lambda a: a["channel"] == "UBEN"
        )
    await world.start(POLICY.replace('"@oncall"', "UBEN") if trouble == "deactivated" else POLICY)
    if trouble == "deactivated":
        box.people["ben"].deleted = True
        await world.advance(minutes=11)
    card = await world.ask()
    assert "could not reach enough approvers, so it has gone up to Lead" in world.shown(card)
    await world.press("lead", world.dm_cards("lead")[0], "Approve")
    assert len(world.effects) == 1


async def test_a_failed_look_up_is_not_an_empty_group(world):
    await world.start()
    await world.advance(minutes=3)
    world.slack.fail("usergroups.list", times=None)
    card = await world.ask()
    await world.slack.press("ben", card, "Approve")
    assert (pings(world, "lead", "ada"), world.effects) == ([0, 0], [])
    world.slack.heal()
    await world.settle()
    assert len(world.effects) == 1


async def test_those_missed_by_a_failed_look_up_are_asked_when_it_works(world):
    await world.start()
    await world.advance(minutes=3)
    world.slack.fail("usergroups.list")
    await world.ask()
    await world.advance(seconds=30)
    assert pings(world, "ben", "lead") == [1, 0]


@pytest.mark.slow
async def test_a_slow_directory_loses_no_press_and_a_modal_still_opens(world):
    await world.start()
    card = await world.ask()
    await world.advance(minutes=3)
    world.slack.fail("usergroups.list", error=None, delay=5)
    assert (await world.slack.press("ben", card, "Approve")).acked
    assert (await world.slack.press("cy", card, "Deny with reason…")).acked
    assert world.slack.modal("cy").title == "Deny request"
    await world.settle()
    assert len(world.effects) == 1


async def test_clocks_stand_still_outside_working_hours(world):
    hour = (await world.store.load()).now.hour
    opens, closes = (hour + 6) % 24, (hour + 10) % 24
    days = "[mon, tue, wed, thu, fri, sat, sun]"
    await world.start(
        f'{POLICY}  hours: {{zone: UTC, days: {days}, from: "{opens}:00", to: "{closes}:00"}}'
    )
    await world.ask()
    await world.advance(hours=4)
    assert pings(world, "ben", "lead") == [1, 0]
    await world.advance(hours=2, minutes=30)
    assert pings(world, "ben", "lead") == [2, 1]


async def test_an_admin_escalates_at_once(world):
    await world.start()
    card = await world.ask()
    assert "Only an admin" in (await world.command("ben", f"escalate {id_of(card)}")).shown
    told = await world.command("ada", f"  ESCALATE   {id_of(card).lower()} ")
    assert told.shown.endswith("It is now with @ben, @cy and @lead.")
    assert len(world.dm_cards("lead")) == 1
    await world.command("ada", f"escalate {id_of(card)}")
    assert "top of its ladder" in (await world.command("ada", f"escalate {id_of(card)}")).shown
    await world.command("ada", f"escalate {id_of(card)} @zed")
    await world.press("zed", world.dm_cards("zed")[0], "Approve")
    assert len(world.effects) == 1
