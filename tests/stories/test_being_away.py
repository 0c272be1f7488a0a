"""Saying that one is away, in words or in a form."""

from datetime import UTC, datetime, timedelta

import pytest

from bot.text.days_away import read_days
from store.change import Change
from store.encoding import decode_entry
from tests.support.world import id_of

ALONE = "admins: UADA\ndefaults: {approvers: UBEN, expire: 300d, remind: never, escalate: never}"


@pytest.fixture
async def year(world):
    """Start on a 6 January, just after 15:00 in Tokyo, where Ben is."""
    now = world.store.clock()
    await world.store.advance(datetime(now.year + 1, 1, 6, 6, 1, tzinfo=UTC) - now)
    read_days("Jan 5", now.replace(tzinfo=None))  # Or a busy machine may only offer the form.
    world.slack.people["ben"].time_zone = "Asia/Tokyo"
    await world.start(ALONE)
    return now.year + 1


async def form_for(world, text):
    await world.slack.command("ben", f"/approvals {text}")
    return world.slack.modal("ben")


async def test_a_day_off_begins_and_ends_by_itself_in_ones_own_zone(world, year):
    card = await world.ask()
    told = (await world.command("ben", "away tomorrow, cover @zed.")).shown
    assert f"7 Jan {year} (Asia/Tokyo), and @zed answers for you" in told
    assert f"Ben will be away from 06 Jan {year}, 15:00 UTC" in world.slack.dms("zed")[-1].shown
    await world.advance(hours=8)
    await world.press("zed", card, "Approve")
    assert (world.effects, world.dm_cards("zed")) == ([], [])
    await world.restart()
    await world.advance(hours=1)
    assert any("Ben is away until" in dm.shown for dm in world.slack.dms("zed"))
    assert [id_of(copy) for copy in world.dm_cards("zed")] == [id_of(card)]
    await world.advance(hours=23)
    assert "Waiting for Zed" in card.shown
    await world.advance(hours=1)
    assert "Waiting for Ben" in card.shown


async def test_words_that_leave_a_doubt_open_the_form_filled_in(world, year):
    world.slack.add_person("gus", guest=True)
    form = await form_for(world, "away Jan 11 and Jan 12 for a course @zed")
    assert "Nothing has changed yet" in form.shown
    errors = (await world.submit("ben", {"last": f"{year}-01-10"})).errors
    assert errors == {"Last day away": "That ends before it begins."}
    errors = (await world.submit("ben", {"delegate": "gus"})).errors
    assert "Gus is not an active, full member" in errors["Who answers for you"]
    await world.submit("ben", {"returns": "13:00"})
    assert f"11 Jan {year} until " in world.told("ben")
    assert f"12 Jan {year} at 13:00 (Asia/Tokyo), and @zed answers" in world.told("ben")


async def test_a_later_absence_leaves_this_one_alone_and_is_not_called_off_unasked(world, year):
    card = await world.ask()
    await world.command("ben", "away today @zed")
    await world.press("ben", await world.home("ben"), "Away…")
    days = {"first": f"{year}-02-01", "last": f"{year}-02-05"}
    await world.submit("ben", days | {"delegate": "cy"})
    assert "You are also away from" in world.slack.home("ben").shown
    assert (
        f"9 Jan {year} (Asia/Tokyo), and @zed" in (await world.command("ben", "back Jan 10")).shown
    )
    assert "Waiting for Zed" in card.shown
    assert "@cy answers for you" in (await world.command("ben", "back")).shown
    assert "Waiting for Ben" in card.shown
    assert "You are not away now" in (await form_for(world, "back")).shown
    await world.submit("ben", {})
    assert "has called off" in world.slack.dms("cy")[-1].shown
    await world.advance(days=27)
    assert world.dm_cards("cy") == []


async def test_an_absence_that_passed_while_the_bot_was_down_never_begins(world, year):
    await world.command("ben", "away tomorrow @zed")
    await world.kill()
    await world.store.advance(timedelta(days=3))
    await world.start(ALONE)
    assert "Waiting for Ben" in (await world.ask()).shown
    assert len(world.slack.dms("zed")) == 1


async def test_a_stored_day_of_return_means_that_and_a_late_doubt_offers_the_form(world, year):
    change = Change()
    stored = '2 absence_action {"verb": "away", "by": "UBEN", "until": "tomorrow", "whom": "UZED"}'
    change.push(decode_entry(stored))
    await world.store.commit(change)
    await world.settle()
    assert f"is away until 06 Jan {year}, 15:00 UTC" in world.slack.dms("zed")[-1].shown
    await world.press("ben", await world.command("ben", "away tomorrow @ben"), "Open the form")
    await world.submit("ben", {"delegate": "cy"})
    assert f"7 Jan {year} (Asia/Tokyo), and @cy answers" in world.told("ben")
