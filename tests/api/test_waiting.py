"""A request lasts as long as its caller waits, and no longer."""

import asyncio
import signal
import sys
from datetime import datetime, timedelta

import pytest

from nodgate.client import Client, WaitTimeoutError, background
from tests.api.kit import GATES, POLICY, TOKENS
from tests.stories.test_what_a_yes_covers import FLAKY
from tests.support.redis_server import free_port

REMINDING = POLICY.replace("remind: never", "remind: 4h")
CALLER = """
from nodgate.client import Client
with Client(channel="COPS").approval("deploy", {"env": "prod"}):
    print("ran")
"""


def lifetime(request):
    opened, expires = (datetime.fromisoformat(request[at]) for at in ("opened_at", "expires_at"))
    return expires - opened


async def status(api, request):
    """As it is stored, since reading it through the API would count as waiting for it."""
    return (await api.world.request(await api.card(request))).status


async def let_pass(world, checks):
    for _ in range(checks):
        await world.advance(minutes=1)


@pytest.mark.parametrize("off_hours", [False, True])
async def test_the_card_the_ladder_and_the_reminder_fit_in_the_wait(api, world, off_hours):
    closed_today = f"{world.store.clock() + timedelta(days=3):%a}".lower()
    hours = f"\n  hours: {{days: {closed_today}, from: '09:00', to: '17:00', zone: UTC}}"
    await api.start(REMINDING.replace("expire: 1d", "expire: 1d" + hours * off_hours))
    request = await api.ask(timeout=900)
    card = await api.card()
    assert lifetime(request) == timedelta(minutes=15)
    assert "Its caller stops waiting" in card.shown
    await world.settle()
    assert not world.dm_cards("lead")
    await world.advance(minutes=6)
    assert (len(world.dm_cards("lead")), len(world.dm_cards("ada"))) == (1, 0)
    await world.advance(minutes=5)
    assert (len(world.dm_cards("ada")), len(await world.events("request.reminded"))) == (1, 1)
    await world.advance(minutes=5)
    assert "Expired" in card.shown


async def test_a_long_wait_changes_neither_the_ladder_nor_the_rules_deadline(api, world):
    await api.start()
    assert lifetime(await api.ask(timeout=200_000)) == timedelta(days=1)
    assert "Without a yes, it expires" in (await api.card()).shown
    await world.advance(minutes=29)
    assert not world.dm_cards("lead")


async def test_a_retry_says_anew_how_long_it_waits_but_revives_nothing(api, world):
    await api.start()
    await api.ask(timeout=600)
    await world.advance(minutes=9)
    assert lifetime(await api.ask(timeout=600)) > timedelta(minutes=19)
    assert lifetime(await api.ask()) == timedelta(days=1)
    request = await api.approved(timeout=600)
    await world.advance(minutes=11)
    assert (await api.ask(timeout=600))["status"] == "expired"
    assert (await api.report(request, "running")).code == 409


async def test_an_attended_request_ends_unread_even_if_approved_and_others_stay(api, world):
    await api.start(POLICY.replace("expire: 1d", "expire: never"))
    read, unread = await api.ask("read", attended=True), await api.ask("unread", attended=True)
    approved, plain = await api.approved("yes", attended=True), await api.ask("plain")
    claimed = await api.approved("claimed", attended=True)
    await api.report(claimed, "running")
    for _ in range(4):
        await let_pass(world, 1)
        await api.read(read)
    found = [await status(api, one) for one in (read, unread, approved, plain, claimed)]
    assert found == ["pending", "cancelled", "cancelled", "pending", "running"]
    assert "no longer waits" in (await api.card(unread)).shown


async def test_an_outage_of_the_bot_is_not_held_against_a_caller(api, world):
    await api.start()
    request = await api.ask(attended=True)
    for _ in range(2):
        await world.kill()
        await world.store.advance(timedelta(minutes=12))
        await api.start()
        await world.settle()
    assert (await api.read(request))["status"] == "pending"


@pytest.mark.slow
async def test_a_killed_programs_request_ends_and_one_opened_for_later_stays(api, world, job):
    url = (await api.start()).url
    caller = await job(sys.executable, "-c", CALLER)
    card = await api.card()
    later = Client(url, TOKENS["ci"], channel="COPS").approval(
        "deploy", timeout=timedelta(seconds=5)
    )
    opened = await background.run(later.open)
    caller.send_signal(signal.SIGKILL)
    await world.restart()  # That ends its last read, which the bot cannot tell from a live one.
    await let_pass(world, 3)
    assert ("Cancelled" in card.shown, await status(api, opened)) == (True, "pending")


async def test_a_client_that_has_reported_failure_does_not_go_on(api, world):
    port = free_port()
    client = Client(f"http://127.0.0.1:{port}", TOKENS["ci"], channel="COPS")
    approval = client.approval("deploy", {"env": "staging"}, timeout=timedelta(milliseconds=100))
    claims, claim = [], approval.claim
    approval.claim = lambda: claims.append(background.Job(claim)) or claims[0].result()
    with pytest.raises(WaitTimeoutError):
        await background.run(approval.begin)
    await api.start(env={"PORT": str(port)})
    await asyncio.gather(background.run(claims[0].result), return_exceptions=True)
    assert await world.events("request.opened") == []


async def test_details_are_part_of_a_keys_call_and_are_bounded(api):
    await api.start()
    details = {"command": "./deploy.sh " + "x" * 20_000}
    assert [(await api.ask(details=details)).code for _ in range(2)] == [201, 200]
    for other in ({}, {"command": "./deploy.sh"}):
        assert (await api.ask(details=other)).error == (409, "conflict", "details")
    many = {str(number): "" for number in range(21)}
    for bad in (
        {"a": 1},
        {"": "a"},
        {"a": "x" * 32_001},
        {"a": "\ud800"},
        {"\ud800": ""},
        many,
        [],
    ):
        assert (await api.ask("new", details=bad)).error == (422, "invalid", "details")
    for bad in (0, -1, "9", True, 1e30, float("nan")):
        assert (await api.ask("new", timeout=bad)).error == (422, "invalid", "timeout")


async def test_the_ladder_follows_the_latest_wait_both_ways(api, world):
    await api.start()
    await api.ask(timeout=60)
    await api.ask()
    await world.advance(minutes=5)
    assert world.dm_cards("lead") == []
    await api.ask(timeout=900)
    await world.advance(minutes=14)
    assert world.dm_cards("lead")


async def test_a_caller_that_keeps_claiming_is_not_taken_for_gone(api, world):
    (world.folder / "facts.py").write_text(FLAKY)
    await api.start(GATES + "  - {tool: git_push, preview: 'facts.py:describe'}")
    request = await api.ask(tool="git_push", attended=True)
    await world.press("ben", await api.card(request), "Approve")
    (world.folder / "down").touch()
    for _ in range(8):
        assert (await api.report(request, "running")).code == 503
        await world.advance(seconds=11)
    assert (await api.read(request))["status"] == "approved"
