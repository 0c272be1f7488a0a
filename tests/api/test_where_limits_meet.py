"""Totals, quiet calls, repeats, superseding and pauses, where one meets another."""

import asyncio
import hashlib
import json

import pytest
from agent_framework import Agent, ToolApprovalMiddleware

from bot.policy.loader import parse_policy
from bot.requests import totals
from store.errors import StoreUnavailableError
from store.records.asks import Ask
from store.redis.connection import Connection
from tests.support import agent
from tests.support.calls import call_of
from tests.support.models import call as model_call

START = """
admins: [UADA]
api_tools: [refund, deploy]
defaults: {approvers: UBEN, remind: never, escalate: never, expire: 30d}
rules:
"""
QUIET = START + "- {tool: refund, action: allow, quiet: true, limits: {max: 1, per: 1h}}\n"
BY_CARD = QUIET.replace("per: 1h}", "per: 1h, by: args.card}, redact: card")


def refund(api, key, card="4111", **more):
    return api.ask(key, tool="refund", arguments={"card": card}, **more)


def deploy(api, key, **more):
    return api.ask(key, arguments={"env": "prod", "version": key}, **more)


@pytest.mark.parametrize("policy", [QUIET, QUIET.replace("quiet: true, ", "")])
async def test_a_persons_no_holds_once_the_limit_has_room_again(api, world, policy):
    await api.start(policy)
    await refund(api, "first", "1")
    card = await api.card(await refund(api, "over", session="s"))
    await world.command("ada", f"override {(await refund(api, 'over'))['id']} deny Fraud.")
    await world.advance(hours=1, seconds=1)
    repeat = await refund(api, "repeat", session="s", claimant="job-1")
    assert (repeat["status"], repeat["claimed"]) == ("denied", False)
    await world.press("ada", card, "Let it ask again")
    assert (await refund(api, "lifted", session="s", claimant="job-1"))["claimed"]


async def test_a_call_beyond_its_rules_limit_still_supersedes_and_is_superseded(api, world):
    rule = "- {tool: deploy, approvers: UCY, supersedes: args.env, limits: {max: 1, per: 1d}}"
    await api.start(START + rule)
    waiting, other = await deploy(api, "v1"), await api.ask("x", arguments={"env": "test"})
    await world.press("cy", await api.card(other), "Approve")
    await world.press("cy", await api.card(waiting), "Approve")  # It is passed on.
    asked = [waiting, await deploy(api, "v2"), await deploy(api, "v3")]
    assert [(await api.read(one))["status"] for one in asked] == ["cancelled"] * 2 + ["pending"]


async def test_a_rule_that_supersedes_lets_no_older_run_pass_after_a_newer_one(api):
    await api.start(START + "- {tool: deploy, action: allow, supersedes: args.env}")
    job = {"label": "ship", "claimant": "job-1"}
    assert (await deploy(api, "v2", sequence=2, **job))["claimed"]
    assert (await deploy(api, "v1", sequence=1, **job))["status"] == "cancelled"


async def test_narrower_bounds_stop_a_quiet_call_of_which_little_is_kept(api, world):
    await api.start(QUIET)
    asked = await refund(api, "a")
    await world.kill()
    await api.start(QUIET + 'callers: {"*": {tools: deploy}}')
    assert (await api.report(asked, "running")).code == 409


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [("1.1", "1.10", False), ("3.0", "3", False), (7.0, "7", True), (1.1, " 1.1", True)],
)
def test_a_version_supersedes_only_itself(one, other, is_same):
    policy = parse_policy(START + "- {tool: deploy, supersedes: args.branch}")
    calls = (call_of(Ask(tool="deploy", arguments={"branch": name})) for name in (one, other))
    assert (len({policy.decide(call).supersedes for call in calls}) == 1) == is_same


@pytest.mark.parametrize(
    ("written", "amount"),
    [("1e2", 100), ("2.5E-1", 0.25), (".5", 0.5), ("5.", 5), ("-0", 0), (-0.0, 0), ("\uff17", 7)],
)
def test_a_number_counts_the_same_however_it_is_written(written, amount):
    limit = "{sum: args.n, by: args.n, max: 500, per: 1d}"
    policy = parse_policy(START + f"- {{tool: refund, action: allow, limits: {limit}}}")
    one, clean = (call_of(Ask(tool="refund", arguments={"n": n})) for n in (written, amount))
    assert policy.decide(one).charges == policy.decide(clean).charges != ()


async def test_no_guess_at_a_masked_value_can_be_checked_without_the_key(api, world):
    policy = BY_CARD + "- {tool: deploy, supersedes: args.env, redact: env}"
    await api.start(policy)
    quiet, _ = await refund(api, "a"), await deploy(api, "v1")
    guessed = [
        parse_policy(policy).decide(call_of(Ask(tool=tool, arguments=arguments)))
        for tool, arguments in (("refund", {"card": "4111"}), ("deploy", {"env": "prod"}))
    ]
    keys = " ".join(await api.keys())
    assert "total:" in keys
    assert guessed[0].charges[0].total not in keys
    assert guessed[1].supersedes.value not in keys
    plain = hashlib.sha256(json.dumps({"card": "4111"}).encode()).hexdigest()[:8]
    assert plain not in await world.store.call("GET", f"quiet:{quiet['id']}")


async def test_a_new_signing_key_opens_no_room(api, world):
    await api.start(BY_CARD, env={"NODGATE_SIGNING_KEY": "a" * 20})
    await refund(api, "a")
    for key, card, status in (("a", "other", "approved"), ("b", "4111", "pending")):
        await world.kill()
        await api.start(BY_CARD, env={"NODGATE_SIGNING_KEY": key * 20})
        assert (await refund(api, card, card))["status"] == status
    await world.command("ada", "resume limits")
    assert (await refund(api, "resumed", "third"))["status"] == "approved"


async def test_an_approved_card_shows_the_pause_that_holds_it(api, world):
    await api.start(START + "- {tool: refund, action: allow}")
    before, other = await api.card(await refund(api, "a")), await api.card(await deploy(api, "v1"))
    await world.command("ada", "pause refund, delete_branch for 2h: card fraud")
    during, agents = await api.card(await refund(api, "b")), await world.ask()
    for card in (other, agents):
        await world.press("ben", card, "Approve")
    for card in (before, during, agents):
        assert "has paused refund, delete_branch until" in card.shown
        assert "Reason: card fraud" in card.shown
    assert "paused" not in other.shown
    await world.advance(hours=2, seconds=1)
    assert not any("paused" in card.shown for card in (before, during, agents))


async def test_a_key_counts_once_over_two_replicas_and_a_lost_reply(api, world, monkeypatch):
    policy = QUIET.replace("max: 1,", "max: 5,")
    for _ in range(2):
        await api.start(policy)
    twice = (refund(api, "a", replica=n % 2, claimant=f"job-{n}") for n in range(6))
    assert sum(answer["claimed"] for answer in await asyncio.gather(*twice)) == 1
    run, lost = Connection.run, []

    async def lose_one_reply(connection, script, keys, *args, **options):
        reply = await run(connection, script, keys, *args, **options)
        if not lost and any(":quiet:" in key for key in keys):
            lost.append(reply)
            raise StoreUnavailableError("The reply was lost.")
        return reply

    monkeypatch.setattr(Connection, "run", lose_one_reply)
    assert (await refund(api, "b", claimant="job-1"))["claimed"]
    assert lost
    assert (await totals.fullness(world.store, parse_policy(policy)))[0].used == 2


async def test_what_a_sub_agents_own_rules_approve_supersedes_too(api, world):
    automatic = ToolApprovalMiddleware(auto_approval_rules=[lambda _: True])
    child = Agent(world.model, name="child", tools=[agent.delete_branch], middleware=[automatic])
    policy = START + '- {tool: "*", supersedes: args.name}'
    await api.start(policy, agent=Agent(world.model, tools=[child.as_tool()]))
    older = await api.ask(arguments={"name": "old"})
    world.model.replies += [model_call("child", task="go"), model_call("delete_branch", name="old")]
    await world.say("ana", "go")
    assert (len(world.effects), (await api.read(older))["status"]) == (1, "cancelled")
