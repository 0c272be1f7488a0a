"""What the API does for a coding agent's hook."""

POLICY = """
admins: [UADA]
api_tools: "*"
defaults: {approvers: "@oncall"}
rules:
  - {tool: "*status", action: allow, quiet: true}
  - {tool: [drop, mcp__denied], action: deny}
  - {tool: [push, mcp__same], approvers: "@oncall"}
  - {tool: mcp__other, approvers: "@finance"}
"""


async def test_a_call_is_left_to_its_gate_unless_a_rule_of_its_own_would_be_lost(api):
    await api.start(POLICY)
    for tool, gated_as, answer in (
        ("mcp__unnamed", "push", "needless"),
        ("mcp__unnamed", "status", "needless"),
        ("mcp__same", "push", "needless"),
        ("mcp__other", "drop", "needless"),
        ("mcp__same", "status", "pending"),
        ("mcp__other", "push", "pending"),
        ("mcp__denied", "status", "denied"),
    ):
        got = await api.ask(f"{tool}-{gated_as}", tool=tool, gated_as=gated_as)
        assert (got.body.get("status") or got["error"]["code"]) == answer, (tool, gated_as)


async def test_housekeeping_needs_no_request_unless_a_rule_guards_it(api):
    await api.start(POLICY)
    assert (await api.ask(tool="ToolSearch", housekeeping=True)).error[1] == "needless"
    assert (await api.ask(tool="drop", housekeeping=True))["status"] == "denied"


async def test_a_prompt_goes_to_its_developer_only_where_the_policy_allows_the_call(api, world):
    await api.start(POLICY)
    for tool, names in (("status", ["Ana"]), ("push", ["Ben", "Cy"]), ("drop", [])):
        request = await api.ask(tool, tool=tool, requester="UANA", prompted=True)
        assert sorted(request["names"][user] for user in request["waiting_for"]) == names


async def test_a_developers_own_prompt_is_no_business_of_the_admins(api, world):
    await api.start(POLICY)
    for tool, is_told in (("status", False), ("push", True)):
        await api.ask(tool, tool=tool, requester="UANA", prompted=True, timeout=540)
        await world.advance(minutes=8)
        assert bool(world.slack.dms("ada")) is is_told


async def test_a_claimant_may_say_that_the_call_did_not_run_and_nobody_can_claim_it_again(api):
    await api.start()
    request = await api.approved()
    await api.report(request, "running")
    assert (await api.report(request, "not_run", "another")).code == 409
    for _ in range(2):
        told = await api.report(request, "not_run", outcome="The agent refused it.")
        assert (told["status"], told["outcome"]) == ("not_run", "The agent refused it.")
    assert (await api.report(request, "running")).code == 409
