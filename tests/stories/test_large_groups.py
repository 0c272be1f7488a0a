"""Waves, digests, and copies that follow when there is room."""

import asyncio
from datetime import timedelta

import pytest

from handlers.slack import directory
from nodgate.sandbox import RateLimits
from store.change import Change
from store.records.base import Place
from store.records.outbox import PostCard
from store.records.requests import Status
from tests.support.world import POLICY, call, id_of

CROWD = POLICY.replace("@oncall", "@crowd")


def add_crowd(world, size=40):
    crowd = [f"p{number}" for number in range(size)]
    for handle in crowd:
        world.slack.add_person(handle)
    world.slack.add_group("crowd", crowd)
    world.slack.channels["ops"].members.extend(crowd)
    return crowd


def calls(world, method):
    return [made for made in world.slack.calls if made.method == method]


@pytest.mark.slow
async def test_a_large_group_is_pinged_in_waves_and_anyone_in_it_may_answer(world):
    crowd = add_crowd(world)
    await world.start(CROWD)
    card = await world.ask()
    counts = [len(world.copies(card)) - 1]
    for minutes in (1, 7, 2):
        await world.advance(minutes=minutes)
        counts.append(len(world.copies(card)) - 1)
    assert counts == [5, 10, 25, 30]
    await world.advance(minutes=20)
    assert len(world.dm_cards("lead")) == 1
    assert "gone up to Lead." in world.shown(card)
    await world.press(next(who for who in crowd if not world.slack.dms(who)), card, "Approve")
    assert all("✅ Done" in copy.shown for copy in world.copies(card))
    assert not [dm for who in crowd for dm in world.slack.dms(who) if "waits" in dm.shown]


@pytest.mark.slow
async def test_requests_take_turns_and_a_rule_can_ping_all(world):
    crowd = add_crowd(world, 15)
    await world.start(CROWD + "rules: [{tool: pay, ping: all}]")
    for number in range(6):
        await world.ask(name=f"b{number}")
    assert sum(bool(world.slack.dms(who)) for who in crowd) > 5
    card = await world.ask("pay", to="x", amount=1)
    assert len(world.copies(card)) == 16
    assert (await world.request(card)).version == 2  # Opened, and its card in the thread listed.


async def test_whoever_cannot_be_reached_is_replaced_from_the_group(world):
    add_crowd(world)
    await world.start(CROWD)
    world.slack.fail(
        "chat.postMessage", "channel_not_found", times=2, when=lambda a: a["channel"][0] == "U"
    )
    card = await world.ask()
    assert (len(world.copies(card)), (await world.request(card)).routing.rung) == (6, 0)


async def test_the_pressed_copy_and_the_card_go_first_and_the_rest_follow_once(world):
    async def press_own(copy):
        await world.slack.press(copy.channel[1:].lower(), copy, "Deny")
        await world.until(lambda: not copy.buttons)

    add_crowd(world, 12)
    await world.start(CROWD + "rules: [{tool: '*', ping: all}]")
    card = await world.ask()
    snapshot = card.snapshot()
    dms = [copy for copy in world.copies(card) if copy.channel != "COPS"]
    world.slack.fail(
        "chat.update", status=429, retry_after=3600, when=lambda a: a["channel"] != "COPS"
    )
    await press_own(dms[-1])
    await world.eventually(lambda: world.store.call("EXISTS", "budget:chat.update"))
    await press_own(dms[-2])
    assert [bool(copy.buttons) for copy in (card, *dms)] == [False, *[True] * 10, False, False]
    await world.store.advance(timedelta(hours=2))
    # Lanes wait in real time, unless something urgent comes.
    await world.slack.press("ben", snapshot, "Deny")
    await world.settle()
    assert all("Denied" in copy.shown for copy in world.copies(card))
    updated = [made.args["ts"] for made in calls(world, "chat.update") if not made.error]
    assert len(updated) == len(set(updated))
    assert not {dms[-1].ts, dms[-2].ts} & set(updated)


@pytest.mark.slow
async def test_two_replicas_keep_to_a_channels_limit_together(world):
    for _ in range(2):
        await world.start(env={"NODGATE_SLACK_LIMITS": "on"})
    world.slack.limits = RateLimits()
    said = await asyncio.gather(*(world.say("ana", f"hello {number}") for number in range(7)))
    assert all("Heard: hello" in world.shown(one) for one in said)
    assert [made for made in world.slack.calls if made.error] == []


async def test_a_pressed_copy_whose_url_fails_is_updated(world):
    await world.start()
    await world.ask()
    world.slack.fail("response_url", status=429, times=None)
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    assert "✅ Done" in world.dm_cards("ben")[0].shown
    assert len(calls(world, "response_url")) == 1


async def hold_up_dms(world, *, asks):
    """Ask while Slack takes no DM for Ben. Returns the cards, and what lets them through."""
    mended = asyncio.Event()

    async def stall(method, arguments):
        if method == "chat.postMessage" and arguments["channel"] == "UBEN":
            await mended.wait()

    world.slack.before_call = stall
    cards = []
    for number in range(asks):
        said = await world.slack.say(
            "ana", f"@nodgate {call('delete_branch', name=f'b{number}')}", "ops"
        )
        cards += await world.until(lambda said=said: world.cards(said))
    return cards, mended


async def deny(world, card):
    async def is_denied():
        return (await world.request(card)).status is Status.DENIED

    await world.slack.press("cy", card, "Deny")
    await world.eventually(is_denied)


async def test_a_dm_that_is_still_queued_when_its_request_ends_is_dropped(world):
    await world.start()
    cards, mended = await hold_up_dms(world, asks=3)
    for card in cards[:2]:
        await deny(world, card)
    mended.set()
    await world.settle()
    assert [bool(dm.buttons) for dm in world.slack.dms("ben")] == [False, True]


async def test_an_escalation_goes_before_the_reminders_that_wait(world):
    await world.start()
    for number in range(2):
        await world.ask(name=f"b{number}")
    await world.ask("pay", to="x", amount=1)
    ids = [id_of(card) for card in world.slack.dms("cy")]
    change = Change()
    for id, why in zip(ids, ("reminder", "reminder", "escalated"), strict=True):
        change.push(
            PostCard(to=Place(channel="UCY"), request=id, reader="UCY", why=why, timed=True)
        )
    await world.store.commit(change)
    await world.settle()
    assert [bool(dm.buttons) for dm in world.slack.dms("cy")[3:]] == [True, False, False]


async def test_many_look_ups_become_one_listing_of_people_and_addresses(world):
    for number in range(20):
        world.slack.add_person(f"p{number}", email=f"p{number}@example.com")
    directory = (await world.start()).server.context.directory
    await directory.names(f"UP{number}" for number in range(10))

    async def is_listed():
        return directory.cached("P19@example.com")

    assert await world.eventually(is_listed) == {"UP19"}
    assert await directory.person("UP19")
    assert "UP19" not in [made.args["user"] for made in calls(world, "users.info")]


async def test_a_backlog_becomes_one_message_with_a_count_and_a_way_in(world):
    await world.start()
    cards, mended = await hold_up_dms(world, asks=9)
    await deny(world, cards[-1])
    mended.set()
    await world.settle()
    _, digest = world.slack.dms("ben")
    assert "7 requests needed your answer" in digest.shown
    await world.press("ben", digest, "Show what waits")
    assert "Pending requests: 8" in world.told("ben")


async def test_groups_are_refreshed_with_nobody_waiting_for_it(world, monkeypatch):
    monkeypatch.setattr(directory, "REFRESH_EVERY", timedelta(milliseconds=20))
    replica = await world.start()
    await world.ask()
    world.slack.groups["oncall"].members = ["zed"]
    known = replica.server.context.services.rosters

    async def has_changed():
        return await known(cached_only=True).apply(lambda r: r.members(["@oncall"]) == {"UZED"})

    assert await world.eventually(has_changed)


async def test_a_delegate_keeps_a_request_when_the_group_changes(world):
    crowd = add_crowd(world, 8)
    await world.start(CROWD)
    card = await world.ask()
    away = next(who for who in crowd if world.dm_cards(who))
    await world.command(away, "away for a week @fin")
    assert world.dm_cards("fin")
    newcomers = [f"{letter}{number}" for letter in "ax" for number in range(300)]
    for handle in newcomers:
        world.slack.add_person(handle)
    world.slack.groups["crowd"].members.extend(newcomers)
    await world.advance(minutes=3)
    assert "UFIN" in (await world.request(card)).routing.asked


async def test_a_digest_counts_nothing_that_was_given_to_someone_else(world):
    async def is_reassigned():
        return (await world.request(cards[-1])).routing.assignee

    await world.start()
    cards, mended = await hold_up_dms(world, asks=8)
    await world.slack.command("ada", f"/approvals reassign {id_of(cards[-1])} @fin", channel="dm")
    await world.eventually(is_reassigned)
    mended.set()
    await world.settle()
    [digest] = [dm for dm in world.slack.dms("ben") if "needed your answer" in dm.shown]
    assert "6 requests needed" in digest.shown


@pytest.mark.slow
async def test_more_addresses_than_slack_looks_up_at_once_are_all_checked_at_the_start(world):
    for number in range(12):
        world.slack.add_person(f"p{number}", email=f"p{number}@example.com")
    named = ", ".join(f"p{number}@example.com" for number in range(13))
    await world.start(POLICY.replace('"@oncall"', named), env={"NODGATE_SLACK_LIMITS": "on"})
    assert "cannot look up" not in world.logs
    assert "Slack knows no p12@example.com" in world.logs
