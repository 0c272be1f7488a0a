"""One caller that asks too much troubles nobody else."""

import asyncio
import json
import sys
from collections import Counter
from datetime import timedelta

import pytest
from fastmcp import FastMCP
from mcp import Client

from nodgate.sandbox.limits import RateLimits
from tests.api.kit import GATES, POLICY, ended
from tests.api.mcp_kit import Gates, answer, in_memory, text
from tests.api.test_hook import HOOK, PUSH
from tests.support.world import call, id_of

REPEAT = "The same call was denied in this session"
CANCEL = "Cancel all that wait"
BASH = {"tool": "Bash", "roles": {"command": "command"}, "requester": "UANA", "session": "s"}


def alarms(world):
    return [message for message in world.slack.dms("ada") if CANCEL in message.buttons]


async def deny(world, card):
    await world.press("ben", card, "Deny with reason…")
    await world.submit("ben", {"reason": "Not today."})


@pytest.mark.parametrize("env", ["prod", "moon"], ids=["asked", "denied"])
async def test_the_limit_is_exact_on_two_replicas_and_the_admins_hear_once(api, world, env):
    for _ in range(2):
        await api.start(open_requests=10)
    flood = (api.ask(str(n), arguments={"env": env}, replica=n % 2) for n in range(30))
    assert Counter(one.code for one in await asyncio.gather(*flood)) == {201: 10, 429: 20}
    assert (await api.ask(caller="other")).code == 201
    await world.settle()
    (alarm,) = alarms(world)
    assert "ci (API) is flooding me: 10 requests" in alarm.shown
    await world.advance(minutes=11)
    assert (await api.ask("later")).code == {"prod": 429, "moon": 201}[env]


async def test_one_press_of_an_admins_cancels_a_flood_and_nothing_else(api, world):
    await api.start(open_requests=3)
    approved, other = await api.approved("yes"), await api.ask(caller="other")
    flood = [await api.ask(str(n), session=str(n)) for n in range(4)][:3]
    (alarm,) = await world.until(lambda: alarms(world))
    await world.press("ada", alarm, CANCEL)
    assert "Requests cancelled: 3." in world.told("ada")
    assert {(await api.read(one))["status"] for one in flood} == {"cancelled"}
    assert (await api.read(approved))["status"] == "approved"
    assert (await api.read(other, caller="other"))["status"] == "pending"
    await api.ask("next")
    await world.restart(policy=POLICY.replace("UADA", "UZED"))
    await world.press("ada", alarm, CANCEL)
    assert "Only an admin" in world.told("ada")


async def test_a_persons_limit_holds_across_turns_at_once(world):
    await world.start(open_requests=3)
    turns = [" ".join(call("delete_branch", name=f"{n}{x}") for x in "ab") for n in range(3)]
    await asyncio.gather(*(world.say("ana", turn) for turn in turns))
    assert await world.store.count("pending") == 3
    assert len(alarms(world)) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "sessions", "other"),
    [
        ("prod", 30, {"caller": "other"}),
        ("prod", 1, {"session": "mine"}),
        ("staging", 30, {"caller": "other"}),
    ],
)
async def test_no_flood_stands_before_anothers_card(api, world, env, sessions, other):
    world.slack.limits = RateLimits(latency=timedelta())
    await api.start(env={"NODGATE_SLACK_LIMITS": "on"})
    for n in range(30):
        await api.ask(str(n), arguments={"env": env, "n": n}, session=str(n % sessions))
    await api.ask("mine", arguments={"env": "mine"}, **other)

    def posted(channel):  # Laying every card out for each look would starve the bot.
        found = [one for one in world.slack.all_messages() if one.channel == channel]
        return ["mine" in one.text for one in sorted(found, key=lambda one: float(one.ts))]

    before = len(posted("COPS"))
    await world.until(lambda: any(posted("COPS")) and any(posted("DBEN")))
    assert posted("COPS").index(True) <= before + 2 < 28


async def test_a_cancelled_requests_card_is_not_posted_and_a_lost_one_is_closed(api, world):
    await api.start()
    unseen = lambda made: made["channel"] == "COPS"  # noqa: E731
    world.slack.fail("chat.postMessage", lose_reply=True, when=unseen)
    world.slack.fail("conversations.history", status=500, times=None)
    asked = [await api.ask(key) for key in "ab"]
    card = await api.card()
    for request in reversed(asked):
        await api.call("POST", f"/v1/requests/{request['id']}/cancel")
    world.slack.heal()
    await world.settle()
    assert (api.cards(), card.buttons) == ([card], [])


async def test_a_denied_call_is_refused_without_a_card_until_a_person_lifts_that(api, world):
    await api.start(GATES)

    async def push(key, command="git push", **fields):
        arguments = {"command": command, "description": f"Try {key}"}
        return await api.ask(key, arguments=arguments, **BASH | fields)

    card = await api.card(await push("first"))
    await deny(world, card)
    before = len(world.slack.all_messages())
    for n in range(5):
        repeat = await push(str(n))
        assert repeat["status"] == "denied"
        assert all(part in repeat["decision"]["reason"] for part in (id_of(card), "Not today."))
    await world.settle()
    assert len(world.slack.all_messages()) == before
    others = [
        await push("command", "git push -n"),
        await push("session", session="t"),
        await push("plan", attachments=[{"name": "plan.txt", "text": "new"}]),
    ]
    assert {one["status"] for one in others} == {"pending"}
    await world.press("zed", card, "Let it ask again")
    assert (await push("still"))["status"] == "denied"
    await world.press("ana", card, "Let it ask again")
    assert card.buttons == []
    again = await push("again")
    await deny(world, await api.card(again))
    assert (await push("anew"))["status"] == "denied"
    await world.command("ada", f"lift {again['id']}")
    assert (await push("at-last"))["status"] == "pending"


async def test_refused_repeats_count_against_the_limit(api, world):
    await api.start(open_requests=3)
    await deny(world, await api.card(await api.ask(session="s")))
    assert [(await api.ask(key, session="s")).code for key in "abcd"] == [201, 201, 201, 429]
    await world.advance(minutes=11)
    assert (await api.ask("e", session="s"))["status"] == "denied"
    assert len(alarms(world)) == 1


async def test_a_rules_denial_has_one_card_and_ends_with_the_rule(api, world):
    await api.start()
    moon = {"arguments": {"env": "moon"}, "session": "s"}
    for key in "abc":
        assert "Nothing is deployed there." in (await api.ask(key, **moon))["decision"]["reason"]
    await world.settle()
    assert len(api.cards()) == 1
    await world.restart(policy=POLICY.replace("moon", "mars"))
    assert (await api.ask("d", **moon))["status"] == "pending"


@pytest.mark.slow
async def test_the_mcp_gate_passes_the_reason_on(api, world):
    server = FastMCP("git")
    server.tool(lambda: "pushed", name="push")
    url = (await api.start(GATES)).url
    async with Gates(url, "git_") as gates, Client(gates.streams(in_memory(server))) as client:
        first = asyncio.create_task(answer(client, "push", {}))
        await deny(world, await api.card())
        await first
        assert REPEAT in text(await answer(client, "push", {}))
    assert len(api.cards()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("way", ["hook", "ask"])
async def test_the_hook_and_ask_pass_the_reason_on(api, world, job, way):
    await api.start(GATES)
    ask = (sys.executable, "-m", "nodgate", "ask", "Bash", "--channel=COPS", "--session=s")

    async def start(id):
        command = HOOK if way == "hook" else ask
        process = await job(*command, stdin=asyncio.subprocess.PIPE, HOME=str(world.folder))
        process.stdin.write(json.dumps(PUSH | {"tool_use_id": id}).encode())
        process.stdin.close()
        return process

    first = await start("toolu_01")
    await deny(world, await api.card())
    await ended(first)
    code, _, err = await ended(await start("toolu_02"))
    assert (code, REPEAT in err, "Not today." in err) == ({"hook": 2, "ask": 3}[way], True, True)
    assert len(api.cards()) == 1
