"""Totals, the clock and pauses by tool, for the agent and for API callers."""

import asyncio
import json
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest

from bot.policy.loader import parse_policy
from bot.requests import totals
from tests.chaos.agent import build
from tests.chaos.people import ON_CALL, People
from tests.reliability.test_lost_writes import Server, both_ways
from tests.support.promises import Rule
from tests.support.recipes import recipe
from tests.support.redis_server import RedisServer
from tests.support.world import call, id_of

START = """
admins: [UADA]
api_tools: [refund, deploy]
defaults: {approvers: UBEN, remind: never, escalate: never, expire: 30d}
rules:
"""
LIMIT = "limits: {sum: args.amount, max: 100, per: 1d}"
QUIET = START + f"- {{tool: [refund, pay], action: allow, quiet: true, {LIMIT}}}\n"


def refund(api, key, amount, **more):
    return api.ask(str(key), tool="refund", arguments={"amount": amount}, **more)


def pay(*amounts):
    return " ".join(call("pay", to=f"n{n}", amount=one) for n, one in enumerate(amounts))


def paid(world):
    return sorted(arguments["amount"] for _, arguments in world.effects)


async def used(world, policy=QUIET):
    await world.settle()
    return (await totals.fullness(world.store, parse_policy(policy)))[0].used


@pytest.mark.slow
async def test_200_calls_at_once_over_three_replicas_fill_a_limit_to_the_cent(api, world):
    policy = QUIET.replace("100", "18")
    for _ in range(3):
        await api.start(policy)
    asked = (refund(api, n, 0.1, replica=n % 3, claimant="job") for n in range(200))
    statuses = Counter(answer.body.get("status") for answer in await asyncio.gather(*asked))
    assert statuses == {"running": 180, "pending": 20}
    assert await used(world) == 18
    assert "18 of args.amount in 1d. 18 of 18 used" in (await api.card()).shown


async def test_a_window_rolls_and_only_a_call_that_did_not_run_gives_room_back(api, world):
    await api.start(QUIET)
    first = await refund(api, "a", 60, claimant="job-1")
    assert (await refund(api, "a", 60, claimant="job-1"))["claimed"]
    await world.advance(hours=12)
    failed, unclaimed, left = [await refund(api, key, 10) for key in "bcd"]
    for request, status in ((failed, "failed"), (left, "not_run"), (first, "done")):
        await api.report(request, "running")
        await api.report(request, status)
    await api.call("POST", f"/v1/requests/{unclaimed['id']}/cancel", {})
    assert (await api.read(unclaimed))["status"] == "cancelled"
    assert await used(world) == 80
    await world.advance(hours=11, minutes=59)
    assert (await refund(api, "e", 20.01))["status"] == "pending"
    await world.kill()
    await world.store.advance(timedelta(minutes=1))
    (limit,) = await totals.fullness(world.store, parse_policy(QUIET))
    assert limit.used == 20  # No timer has run.
    await api.start(QUIET.replace("rules:", "rules:\n- {tool: deploy, action: deny}"))
    assert [(await refund(api, n, n))["status"] for n in (80, 1)] == ["approved", "pending"]
    for _ in range(2):
        await world.advance(days=1, seconds=1)
    assert not [key for key in await api.keys() if "total" in key or "use" in key]


@pytest.mark.slow
async def test_replay_has_the_totals_of_the_time(api, world):
    await api.start(QUIET)
    await refund(api, "before", 60)
    await world.advance(hours=20)
    await api.report(await refund(api, "left", 40, claimant="job-1"), "not_run")
    await world.settle()
    passed, asked = await refund(api, "a", 40), await refund(api, "b", 1)
    await world.advance(hours=5)
    await refund(api, "later", 30)
    for most, changed in ((100, []), (99, [None, passed, asked])):
        (world.folder / "new.yaml").write_text(QUIET.replace("100", str(most)))
        _, out, _ = await world.cli("replay", "--policy", "new.yaml", "--since", "6h", "--json")
        report = json.loads(out)
        assert (report["requests"], len(report["different"])) == (4, len(changed))
        assert {one["id"] for one in changed if one} <= {row["id"] for row in report["different"]}


async def test_a_turns_calls_take_room_in_order_and_a_cancelled_one_gives_it_back(world):
    await world.start(QUIET)
    said = await world.say("ana", pay(60, 50, 40))
    (card,) = world.cards(said)
    assert "60 of 100 used" in card.shown
    assert await used(world) == 100
    await world.press("ben", card, "Approve")
    assert paid(world) == [40, 50, 60]
    await world.advance(days=1)
    await world.command("ada", "pause pay")
    said = await world.say("ana", pay(70))
    assert await used(world) == 70
    await world.say("ana", "stop", thread=said.ts)
    assert await used(world) == 0


async def test_a_limit_binds_grants_presses_and_edits(world):
    policy = START + f"- {{tool: pay, approvers: UCY, grant: 1h, edit: true, {LIMIT}}}"
    await world.start(policy)
    late, edited = (
        await world.ask("pay", to="l", amount=30),
        await world.ask("pay", to="e", amount=5),
    )
    said = await world.say("ana", pay(40))
    await world.press("cy", world.cards(said)[0], "Approve for 1h in this thread")
    await world.say("ana", pay(41, 42), thread=said.ts)
    over = world.cards(said)[-1]
    assert "81 of 100 used" in over.shown
    assert "Waiting for Ben" in over.shown
    await world.press("ben", over, "Deny")

    await world.press("cy", late, "Edit and approve…")
    await world.submit("cy", {})
    assert "no room left" in world.told("cy")
    assert "Waiting for Ben" in late.shown
    await world.press("cy", edited, "Edit and approve…")
    await world.submit("cy", {"amount": "19"})
    assert (paid(world), await used(world, policy)) == ([19, 40, 41], 100)
    await world.press("ben", late, "Approve")
    assert (paid(world), await used(world, policy)) == ([19, 30, 40, 41], 100)


@pytest.mark.slow
@both_ways
async def test_a_restore_opens_no_room(keep, world_at, tmp_path, bot):
    redis = keep(RedisServer(tmp_path / "redis"))
    server = Server(redis, world := await world_at(redis.url))
    await world.start(QUIET)
    await server.restart(bot)
    await world.say("ana", pay(10))
    server.back_up()
    await world.say("ana", pay(90))
    await server.restore(bot)
    (card,) = world.cards(await world.say("ana", pay(1)))
    assert "Redis may have lost writes" in card.shown
    await world.command("ada", "resume limits")
    await world.say("ana", pay(2))
    assert paid(world) == [2, 10, 90]


async def test_of_two_presses_at_once_one_takes_the_room(api, world):
    for _ in range(2):
        await api.start(START + f"- {{tool: refund, approvers: UCY, {LIMIT}}}")
    asked = [await refund(api, key, 60) for key in "ab"]
    cards = [await api.card(one) for one in asked]
    await asyncio.gather(*(world.press("cy", card, "Approve") for card in cards))
    states = [await api.read(one) for one in asked]
    found = {state["status"]: state["rule"] for state in states}
    assert found == {"approved": "rule 1", "pending": "defaults"}


@pytest.mark.parametrize("is_counted", [True, False])
async def test_the_checker_objects_only_if_a_limit_is_not_kept(world, monkeypatch, is_counted):
    async def uncounted(store, change, request, charges):
        return []

    if not is_counted:
        monkeypatch.setattr(totals, "add", uncounted)
    rule = "- {tool: act, action: allow, limits: {sum: args.seconds, max: 0.02, per: 1d}}"
    await world.start(START + rule, agent=build())
    people = People(world, 30, lambda _: Rule(ON_CALL.approvers, allows=True, most=Decimal("0.02")))
    await asyncio.gather(*(people.ask([f"job{n}a"], 0.01) for n in range(4)))
    await world.eventually(lambda: _opened(world, 4))
    await world.settle()
    assert len(world.effects) == (2 if is_counted else 4)
    assert list(people.checker.judge_runs().found) == ([] if is_counted else ["limits passed"])


async def _opened(world, count):
    return len(await world.events("request.opened")) == count


async def test_a_freeze_stops_what_was_approved_before_it(api, world):
    begins = (world.store.clock() + timedelta(hours=1)).isoformat()
    await api.start(
        START + f"- {{tool: [deploy, refund, pay], when: 'now > timestamp(\"{begins}\")',"
        " action: deny, reason: Frozen.}\n- {tool: refund, action: allow, quiet: true}"
    )
    long = {"tool": "refund", "arguments": {"note": "x" * 999}}
    waiting = [await api.approved("a"), await refund(api, "b", 1), await api.ask("c", **long)]
    assert (await api.report(await api.ask("d", **long), "running")).code == 200
    await world.command("ada", "pause pay for 2h")
    card = await world.ask("pay", to="acme", amount=1)
    await world.press("ben", card, "Approve")
    await world.advance(hours=2)
    assert [(await api.report(one, "running")).code for one in waiting] == [409] * 3
    assert "now denies it (rule 1). Frozen." in card.shown
    assert world.effects == []


@pytest.mark.slow
async def test_explain_and_a_case_take_a_time(world):
    (world.folder / "approvals.yaml").write_text(
        recipe("docs/guide/policy.md", "name: weekend freeze") + "api_tools: deploy"
    )
    at = recipe("docs/guide/policy.md", "explain deploy --at").split('"')[1]
    assert "Nothing is deployed" in (await world.cli("explain", "deploy", "--at", at))[1]
    (world.folder / "approvals.test.yaml").write_text(
        f"- {{tool: deploy, now: {at}, expect: deny}}\n"
        "- {tool: deploy, now: 2027-01-10T23:00Z, expect: ask}"
    )
    assert "2 passed" in (await world.cli("test"))[1]


async def test_a_pause_holds_only_its_tools_and_ends_by_itself(api, world):
    await api.start(QUIET + "- {tool: deploy, action: allow, quiet: true}")
    await refund(api, "seen", 1)
    until = f"{world.store.clock() + timedelta(hours=2):%Y-%m-%dT%H:%MZ}"
    told = await world.command("ada", f"pause refund, pay until {until}: card fraud")
    assert "has paused refund, pay until" in told.shown
    await world.command("ada", "pause delete_branch")
    assert (await api.ask("free", claimant="job-1"))["claimed"]
    held, said = await refund(api, "held", 1, claimant="job-1"), await world.say("ana", pay(5))
    refused = (await api.report(held, "running"))["error"]["message"]
    home = await world.home("ana")
    for shown in (held["outcome"], refused, world.shown(said), home.shown):
        assert "paused refund, pay until" in shown
        assert "Reason: card fraud" in shown
    await world.slack.command("ada", "/approvals resume deploy")
    assert "Nothing has changed yet" in world.slack.modal("ada").shown
    await world.command("ada", "resume refund")
    assert ((await api.report(held, "running")).code, world.effects) == (200, [])
    await world.advance(hours=2)
    assert paid(world) == [5]
    card = await world.ask()
    await world.press("ben", card, "Approve")
    assert "has paused delete_branch" in (await world.command("ana", f"show {id_of(card)}")).shown
    assert len(world.effects) == 1


@pytest.mark.parametrize("where", ["Slack", pytest.param("terminal", marks=pytest.mark.slow)])
async def test_an_override_needs_no_room_but_takes_it(api, world, where):
    await api.start(policy := START + f"- {{tool: refund, approvers: UCY, {LIMIT}}}")
    *overridden, last = [await refund(api, key, 60) for key in "abc"]
    for one in overridden:
        if where == "Slack":
            await world.command("ada", f"override {one['id']} approve Urgent.")
        else:
            await world.cli("override", one["id"], "approve", "--reason", "Urgent.")
    assert await used(world, policy) == 120
    await world.press("cy", await api.card(last), "Approve")
    assert "no room left" in world.told("cy")
