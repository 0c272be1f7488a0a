"""An outcome is masked as arguments are, whoever ran the tool."""

import json

from agent_framework import Agent, tool

from tests.api.kit import GATES, POLICY

HIDDEN = "tangerine-walrus"
OUTCOMES = [
    json.dumps({"user": {"password": HIDDEN}, "id": "kept"}),
    json.dumps({"rows": [{"IBAN": f"DE89 {HIDDEN}"}], "id": "kept"}, indent=2),
    json.dumps({"payee": {"name": f"a ]}} {HIDDEN}", "more": [HIDDEN]}, "id": "kept"}),
    json.dumps({"id": "kept", "body": json.dumps({"accessToken": HIDDEN})}),
    json.dumps({"id": "kept", "note": f"sent to {HIDDEN}", "iban": HIDDEN}),
    json.dumps({"id": "kept", "payee": [HIDDEN] * 900})[:10_000],
    repr({"password": f'it\'s "a" {HIDDEN}', "id": "kept"}),
    f"Account(iban='{HIDDEN}', id='kept')",
    f"iban: DE89 {HIDDEN}\nid: kept",
    f"payee:\n  name: {HIDDEN}\n  city: {HIDDEN}\nid: kept",
]


async def test_a_callers_outcome_is_masked_by_field_names_and_by_redact(api, world):
    await api.start(POLICY.replace("action: allow", "action: allow\n    redact: [iban, to.payee]"))
    for number, outcome in enumerate(OUTCOMES):
        request = await api.ask(str(number), arguments={"env": "staging"})
        await api.report(request, "running")
        shown = (await api.report(request, "done", outcome=outcome))["outcome"]
        assert (HIDDEN in shown, "kept" in shown, "[masked]" in shown) == (False, True, True), shown
    assert HIDDEN not in str(await world.events())


async def test_an_outcome_without_secrets_stays_whole(api):
    await api.start()
    outcome = 'v41: live at https://example.com/?page=2 {"token": "USDC", "has_password": false}'
    request = await api.approved()
    await api.report(request, "running")
    assert (await api.report(request, "done", outcome=outcome))["outcome"] == outcome


async def test_the_agents_own_tool_has_its_result_masked_too(api, world):
    @tool(approval_mode="always_require")
    def open_account(name: str) -> dict:
        """Open an account."""
        return {"id": "kept", "password": HIDDEN, "iban": f"DE89 {HIDDEN} {'0' * 900}"}

    await api.start(POLICY, agent=Agent(world.model, tools=[open_account]))
    card = await world.ask("open_account")
    await world.press("ben", card, "Approve")
    assert ("kept" in card.shown, HIDDEN in card.shown) == (True, False)
    assert HIDDEN not in str(await world.events("request.done"))


async def test_what_a_quiet_call_read_stays_off_the_trail(api, world):
    await api.start(GATES)
    request = await api.ask(tool="git_status")
    await api.report(request, "running")
    assert (await api.report(request, "done", outcome="SALT q8Zr2LmX"))["status"] == "done"
    assert "q8Zr2LmX" not in str(await world.events())
