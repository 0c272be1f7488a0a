"""What people are told of absences, reassignments and a request's past."""

import re
from datetime import UTC, datetime

import pytest

from bot.text.dates import DateError, read_return
from tests.support.world import id_of

ALONE = "admins: UADA\ndefaults: {approvers: UBEN, expire: 30d, remind: never}"
FRIDAY_NIGHT = datetime(2026, 12, 25, 23, 30, tzinfo=UTC)  # Saturday in Berlin


async def test_show_names_who_had_it_at_each_step(world):
    await world.start(ALONE)
    card = await world.ask()
    await world.press("fin", card, "Approve")
    await world.command("ben", "away @zed until Monday")
    await world.command("ada", f"escalate {id_of(card)} @cy")
    await world.command("ada", f"override {id_of(card)} deny not today")
    history = (await world.command("ana", f"show {id_of(card)}")).shown.split("History\n")[1]
    assert [line.partition("UTC · ")[2] for line in history.splitlines()] == [
        "asked by @ana (defaults) · now with @ben",
        "refused attempt to approve by @fin: “You are not among those who may answer this, "
        "so your press did not count”",
        "changed hands · now with @zed, while @ben is away",
        "escalated to @cy by @ada · now with @cy and @zed, while @ben is away",
        "denied by @ada, overriding the policy: not today",
    ]


async def test_a_late_press_is_shown_without_ids(world):
    await world.start()
    card = await world.ask()
    stale = card.snapshot()
    await world.press("ben", card, "Deny")
    await world.press("cy", stale, "Approve")
    shown = (await world.command("ada", f"show {id_of(card)}")).shown
    assert "already denied by @ben" in shown
    assert not re.search("UBEN|UCY|UANA", shown)


async def test_someone_who_only_had_the_request_is_shown_without_an_id(world):
    await world.start(ALONE)
    id = id_of(await world.ask())
    await world.command("ada", f"escalate {id} @ben")
    await world.command("ada", f"reassign {id} @cy")
    await world.command("ada", f"reassign {id} @cy")
    await world.command("ada", f"cancel {id}")
    shown = (await world.command("ada", f"show {id}")).shown
    assert "@ben already has this" in shown
    assert "@cy alone already has this" in shown


async def test_a_screen_reader_hears_the_call_and_the_state_from_show(world):
    await world.start()
    card = await world.ask()
    await world.press("ben", card, "Deny")
    heard = (await world.command("ada", f"show {id_of(card)}")).text
    assert "Denied" in heard
    assert 'delete_branch, name: "old", force: false' in heard


async def test_admins_learn_where_it_really_went_and_losers_are_told(world):
    await world.start(ALONE)
    card = await world.ask()

    async def tell(text):
        return (await world.command("ada", text.format(id_of(card)))).shown

    assert "@ben already has" in await tell("escalate {} @ben")
    assert "@ben alone already has" in await tell("reassign {} @ben")
    await world.command("cy", "away until Jan 4 with @zed")
    assert "Cy is away until" in world.slack.dms("zed")[-1].shown
    assert "to @cy. @cy is away. It is now with @zed." in await tell("reassign {} @cy")
    assert "You no longer need to answer it" in world.slack.dms("ben")[-1].shown
    await world.command("cy", "back")
    assert "Cy is back" in world.slack.dms("zed")[-1].shown
    await world.command("fin", "away for a week")
    assert "@fin is away. It is now with @ada." in await tell("reassign {} @fin")
    assert (await tell("mark {}")).endswith("is pending, so there is nothing to mark.")


async def test_reassigning_to_one_of_its_approvers_sends_no_second_card(world):
    await world.start()
    card = await world.ask()
    told = await world.command("ada", f"reassign {id_of(card)} @ben")
    assert "to @ben, who had it already" in told.shown
    [copy] = world.dm_cards("ben")
    assert "because an admin gave it to you" in copy.shown


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-02-01", "2027-01-31T23:00"),
        ("Tomorrow", "2026-12-26T23:00"),
        ("next Monday", "2026-12-27T23:00"),
        ("Saturday", "2027-01-01T23:00"),
        ("for a week", "2027-01-01T23:00"),
        ("for 2 hours", "2026-12-26T01:30"),
        ("15.01.2027", "2027-01-14T23:00"),
        ("15.01.", "2027-01-14T23:00"),
        ("Mon, Jan 4", "2027-01-03T23:00"),
        ("4th  Jan", "2027-01-03T23:00"),
        ("monday 9am", "2026-12-28T08:00"),
        ("July 1, 2027", "2027-06-30T22:00"),
        ("1. Dec", "2027-11-30T23:00"),
    ],
)
def test_days_are_read_in_the_persons_zone(text, expected):
    assert f"{read_return(text, now=FRIDAY_NIGHT, zone='Europe/Berlin'):%Y-%m-%dT%H:%M}" == expected


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("01/02/2027", "could be 2 January 2027 or 1 February 2027"),
        ("next Sunday", "could be 27 December 2026 or 3 January 2027"),
        ("Tue, Jan 4", "4 January 2027 is not a Tuesday"),
        ("Dec 26", "That is today"),
        *((text, "Name the day") for text in ("Dec 24", "31 Feb", "March", "soon", "0001-01-01")),
    ],
)
def test_a_doubtful_day_is_asked_about(text, answer):
    with pytest.raises(DateError, match=answer):
        read_return(text, now=FRIDAY_NIGHT, zone="Europe/Berlin")
