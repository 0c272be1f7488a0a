"""An older request is not approved over a newer one unawares, or is withdrawn by it."""

import asyncio

import pytest

from bot.policy.errors import PolicyError
from bot.policy.loader import parse_policy
from tests.api.kit import POLICY, ended
from tests.support.recipes import recipe
from tests.support.world import call, id_of

WARNING = "A newer run of this step was approved"
SUPERSEDING = """
admins: [UADA]
api_tools: [deploy, rollback, restart]
defaults: {approvers: "@oncall", remind: never}
rules:
  - {tool: deploy, when: has(args.broken), action: deny}
  - {tool: "*", when: has(args.routine), action: allow, quiet: true, supersedes: args.env}
  - {tool: [deploy, rollback], supersedes: args.env, redact: env}
  - {tool: restart, supersedes: args.env}
  - {tool: pay, supersedes: args.to, edit: true}
"""


async def run(api, version, env="prod", *, more=(), **fields):
    return await api.ask(
        version, arguments={"env": env, "version": version, **dict(more)}, **fields
    )


async def status(api, *requests, **how):
    return [(await api.read(request, **how))["status"] for request in requests]


async def test_a_yes_to_an_older_run_counts_only_from_a_view_with_the_warning(api, world):
    await api.start()
    v1, other = await run(api, "v1", label="ship"), await run(api, "x", label="other")
    old = await api.card(v1)
    stale = old.snapshot()
    v2, v3 = [await run(api, version, label="ship") for version in ("v2", "v3")]
    await world.press("ben", await api.card(v2), "Approve")
    assert f"{WARNING}: “Deploy: prod · v2” ({v2['id']})" in old.shown
    assert [WARNING in (await api.card(one)).shown for one in (v3, other)] == [False, False]
    assert "newer run" in (await world.command("ada", f"override {v1['id']} approve ok")).shown
    await world.press("cy", stale, "Approve")
    assert await status(api, v1) == ["pending"]
    assert WARNING in world.slack.modal("cy").shown
    await world.submit("cy", {})
    assert await status(api, v1) == ["approved"]


async def test_a_caller_that_may_have_acted_unclaimed_gets_no_second_yes(api, world):
    await api.start()
    v1, v2 = [await run(api, version, label="ship") for version in ("v1", "v2")]
    for one in (v1, v2):
        await world.press("ben", await api.card(one), "Approve")
    assert await status(api, v1, v2) == ["approved", "approved"]


async def test_an_older_run_that_has_not_started_needs_its_yes_again(api, world):
    await api.start()
    started, v1, v2 = [await run(api, f"v{n}", label="ship", sequence=n) for n in range(3)]
    await world.press("ben", await api.card(started), "Approve")
    await api.report(started, "running")
    stale = (old := await api.card(v1)).snapshot()
    await world.press("ben", old, "Approve")
    await world.press("ben", await api.card(v2), "Approve")
    assert await status(api, started, v1, v2) == ["running", "pending", "approved"]
    assert (WARNING in old.shown, (await api.report(v1, "running")).code) == (True, 409)
    await world.press("ben", stale, "Approve")
    assert await status(api, v1) == ["pending"]
    await world.submit("ben", {})
    assert (await api.report(v1, "running"))["claimed"]


async def test_neither_a_rule_nor_a_grant_nor_a_slow_build_gets_round_the_warning(api, world):
    await api.start(POLICY.replace("allow", "allow\n    quiet: true") + "    grant: 1h\n")
    ship = {"label": "ship", "session": "s"}
    v1, v3 = await run(api, "v1", sequence=1, **ship), await run(api, "v3", sequence=3, **ship)
    await world.press("ben", await api.card(v3), "Approve for 1h in this session")
    late = await run(api, "v2", sequence=2, **ship)
    ruled = await run(api, "a", label="ruled")
    await run(api, "b", "staging", label="ruled", sequence=9)
    await world.settle()
    assert await status(api, v1, late, ruled) == ["pending"] * 3
    assert all([WARNING in (await api.card(one)).shown for one in (v1, late, ruled)])
    assert (await run(api, "v4", sequence=4, **ship))["status"] == "approved"
    assert (await run(api, "v5", sequence=5)).error == (422, "invalid", "sequence")


@pytest.mark.slow
async def test_the_deploy_recipe_leaves_only_the_newest_run(api, world, job):
    await api.start(recipe("docs/reference/ci.md", "supersedes:"))
    script = recipe(
        "docs/reference/ci.md", "--sequence", {"C024BE91L": "COPS", "./deploy.sh": "echo shipped"}
    )
    older = await job("sh", "-c", script, CI_PIPELINE_ID="1")
    card = await api.card()
    newer = await job("sh", "-c", script, CI_PIPELINE_ID="2")
    code, out, err = await ended(older)
    await world.settle()
    replaced = f"({id_of(api.cards()[1])})"
    assert (code, out, "It was replaced by" in err, replaced in err) == (5, "", True, True)
    assert (replaced in card.shown, card.buttons) == (True, [])
    await world.press("ben", api.cards()[1], "Approve")
    assert (await ended(newer))[:2] == (0, "shipped\n")


async def test_what_is_withdrawn_and_what_is_not(api, world):
    await api.start(SUPERSEDING)
    started = await api.approved("started", arguments={"env": "hush-hush"})
    await api.report(started, "running")
    approved = await api.approved("approved", arguments={"env": "hush-hush"})
    kept = [await run(api, "qa", "qa"), await run(api, "r", "hush-hush", tool="restart")]
    refused = [
        await run(api, "denied", "hush-hush", more={"broken": True}, caller="other"),
        await api.ask("no-value", arguments={}, caller="other"),
    ]
    assert [one["status"] for one in refused] == ["denied"] * 2
    assert 'the call has no "env"' in refused[1]["decision"]["reason"]
    assert await status(api, approved) == ["approved"]
    rollback = await run(api, "v0", " Hush-Hush", tool="rollback", caller="other")
    reason = (await api.read(approved))["decision"]["reason"]
    assert reason == f"It was replaced by request {rollback['id']}."
    assert (await api.report(approved, "running")).code == 409
    assert await status(api, *kept) == ["pending"] * 2
    await run(api, "quiet", "hush-hush", more={"routine": True})
    assert await status(api, rollback, caller="other") == ["cancelled"]
    assert await status(api, started, kept[0]) == ["running", "pending"]
    assert not await world.store.connection.call("KEYS", f"{world.store.prefix}*hush*")


@pytest.mark.parametrize("has_sequence", [False, True])
async def test_of_many_at_once_on_two_replicas_one_is_left(api, has_sequence):
    for _ in range(2):
        await api.start(SUPERSEDING)
    order = [{"label": "ship", "sequence": 8 - n} if has_sequence else {} for n in range(8)]
    asked = await asyncio.gather(*(run(api, f"v{n}", replica=n % 2, **order[n]) for n in range(8)))
    statuses = await status(api, *asked)
    assert sorted(statuses) == ["cancelled"] * 7 + ["pending"]
    assert statuses[0] == "pending" or not has_sequence


async def test_the_agents_calls_supersede_across_threads_in_one_turn_and_by_an_edit(api, world):
    await api.start(SUPERSEDING)
    old = await world.ask("pay", to="acme", amount=1)
    said = await world.say("zed", " ".join(call("pay", to="acme", amount=n) for n in (2, 3)))
    (new,) = world.cards(said)
    assert f"({id_of(new)})" in old.shown
    assert "did not run. It was replaced by" in world.shown(old)
    edited = await world.ask("pay", to="acne", amount=4)
    await world.press("ben", edited, "Edit and approve…")
    await world.submit("ben", {"to": "acme"})
    assert "Cancelled" in new.shown
    assert [arguments["amount"] for _, arguments in world.effects] == [4]


@pytest.mark.parametrize(
    ("rule", "advice"),
    [("supersedes: env", "env"), ("supersedes: args.env, action: deny", "has no effect")],
)
def test_a_rule_that_could_not_supersede_is_refused(rule, advice):
    with pytest.raises(PolicyError, match=advice):
        parse_policy(f"admins: UADA\nrules: [{{tool: deploy, {rule}}}]")
