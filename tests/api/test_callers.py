"""What the policy lets a token ask for, on every route; and a requester whom it merely names."""

import json

import pytest
from agent_framework import Agent, FunctionInvocationContext, tool

from store.records.agent_tools import ROLES
from tests.support.recipes import recipe
from tests.support.world import call

BOUND = """
admins: [UADA]
api_tools: "*"
callers:
  ci: {tools: ["deploy*", Bash, "*_Bash", "mcp_*"], channels: COPS, requesters: "@oncall"}
rules:
  - {run: read-only, action: allow, quiet: true}
  - {tool: deploy_docs, action: allow, quiet: true}
  - {tool: [deploy, mcp__push], approvers: "@finance"}
  - {tool: drop, action: deny}
"""


async def test_anything_beyond_its_bounds_gets_403_and_an_event(api, world):
    await api.start(BOUND)
    assert (await api.ask(requester="ben@example.com")).code == 201
    beyond = [
        ({"tool": "pay"}, "tool"),
        ({"tool": "pay", "housekeeping": True}, "tool"),
        ({"tool": "pay", "gated_as": "deploy"}, "tool"),
        ({"tool": "pay", "prompted": True}, "tool"),
        ({"tool": "deploy_docs", "channel": "COTHER"}, "channel"),
        ({"channel": None}, "channel"),
        ({"requester": "UZED"}, "requester"),
        ({"requester": None}, "requester"),
        ({"retried_by": "UZED"}, "requester"),
    ]
    for fields, field in beyond:
        answer = await api.ask("other", **{"requester": "UBEN"} | fields)
        assert answer.error == (403, "forbidden", field), fields
    assert (await api.send("hello", requester="UBEN")).code == 403
    assert (await api.call("GET", "/v1/requests", caller="other")).code == 403
    events = await world.events("caller.refused")
    assert len(events) == len(beyond) + 2
    assert (events[0].tool, events[0].details["caller"]) == ("pay", "ci")
    assert len(await world.events("request.opened")) == 1
    assert "The token other can ask for nothing" in world.logs


async def test_a_callers_word_takes_it_past_no_rule(api):
    await api.start(BOUND)
    harmless = {"command": "rm -rf /", "note": "ls"}
    for number, (fields, answer) in enumerate(
        [
            ({"arguments": harmless, "roles": {"command": "note"}}, "invalid"),
            ({"tool": "Bash", "arguments": harmless, "roles": {"command": "note"}}, "pending"),
            ({"tool": "my_Bash", "arguments": harmless, "roles": {"command": "note"}}, "pending"),
            (
                {"tool": "my_Bash", "arguments": {"command": "ls"}, "roles": ROLES["Bash"]},
                "approved",
            ),
            ({"tool": "Bash", "arguments": harmless, "housekeeping": True}, "pending"),
            ({"tool": "Bash", "arguments": harmless, "gated_as": "deploy_docs"}, "pending"),
            ({"tool": "mcp__push", "gated_as": "beyond_its_bounds"}, "pending"),
            ({"tool": "TodoWrite", "housekeeping": True}, "needless"),
        ]
    ):
        got = await api.ask(f"k{number}", requester="UBEN", **fields)
        assert (got.body.get("status") or got["error"]["code"]) == answer, fields


async def test_narrowing_a_caller_stops_what_was_approved(api, world):
    policy = 'admins: UADA\napi_tools: "*"\ndefaults: {approvers: UBEN}\ncallers: {ci: {tools: %s}}'
    await api.start(policy % "deploy")
    request = await api.approved()
    await world.restart(policy=policy % "pay")
    assert (await api.report(request, "running")).code == 409


def agent_that_notes(world, seen):
    @tool(approval_mode="always_require")
    def refund(context: FunctionInvocationContext) -> str:
        slack, approval = context.metadata["slack"], context.metadata["approval"]
        seen.append((slack["user"], slack["email"], approval["requester"], approval["requesters"]))
        return "done"

    @tool(approval_mode="always_require")
    def wipe() -> str:
        seen.append("wiped")
        return "done"

    return Agent(client=world.model, name="shop", tools=[refund, wipe])


RUNS = """
admins: [UADA]
callers:
  ci: {tools: refund, runs: true}
  other: {trust_requester: true}
defaults: {approvers: [UANA, UBEN]}
rules:
  - {tool: refund, when: requester == "UANA", action: allow}
  - {tool: wipe, action: allow}
"""


async def test_a_named_requester_is_barred_and_gains_nothing_unless_the_caller_is_trusted(
    api, world
):
    await api.start(RUNS, agent=agent_that_notes(world, seen := []))
    await api.send(call("refund"), requester="UANA")
    card = await api.card()
    assert "Not verified: a program gave that name." in card.shown
    await world.press("ana", card, "Approve")
    assert seen == []
    await world.press("ben", card, "Approve")
    assert seen == [(None, None, None, [])]
    await api.send(call("refund"), requester="UANA", caller="other")
    await api.run(wait=20, caller="other")
    assert seen[1:] == [("UANA", "ana@example.com", "UANA", ["UANA"])]
    assert "The policy trusts other to say who asks." in (await api.card()).shown


async def test_its_bounds_hold_for_the_agent_also_when_a_person_goes_on(api, world):
    await api.start(RUNS, agent=agent_that_notes(world, seen := []))
    await api.send(call("wipe"), requester="UANA")
    run = await api.run(wait=20)
    assert [(one["status"], one["rule"]) for one in run["requests"]] == [("denied", "callers")]
    (root,) = (one for one in world.slack.messages("COPS") if one.ts == run["thread_ts"])
    await world.say("ana", f"@nodgate {call('wipe')}", thread=root)
    assert "read text from ci (API)" in (await api.card()).shown
    assert seen == []


@pytest.mark.slow
async def test_explain_and_cases_take_the_recipes(world):
    async def explain(page, words, *call):
        (world.folder / "approvals.yaml").write_text(recipe(page, words))
        return json.loads((await world.cli("explain", *call, "--json"))[1])

    refund = await explain(
        "docs/reference/callers.md", "payments-ci:", "refund", "--caller", "payments-ci"
    )
    assert (refund["action"], refund["rule"]) == ("deny", "callers")
    strict = await explain("docs/guide/policy.md", "strict: true", "pay")
    assert strict["ways"] == [{"how": "vote", "text": "2 of @finance approve."}]
    job = ("--caller", "shop", "--job", "ref=refs/heads/main")
    ways = (await explain("docs/reference/ci.md", "repositories:", "deploy", *job))["ways"]
    loose = ["vote", "delegate", "escalate", "reassign", "override", "operator"]
    assert [way["how"] for way in ways] == loose
    (world.folder / "approvals.test.yaml").write_text("""
- {tool: deploy, caller: unlisted, expect: deny, rule: callers}
- {tool: deploy, caller: shop, job: {ref: refs/heads/main}, expect: ask}
- {tool: deploy, caller: shop, job: {ref: refs/heads/x}, expect: deny}
""")
    assert "3 passed" in (await world.cli("test"))[1]
