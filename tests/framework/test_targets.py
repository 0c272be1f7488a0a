"""What can be served, what is refused, and what `nodgate check` finds beforehand."""

from datetime import timedelta

import pytest
from agent_framework import Agent, tool

from bot.framework import inspect_agent
from store.errors import NodgateError
from tests.framework import cast
from tests.framework.journal import serve, thread_with
from tests.support.models import ScriptedModel


async def test_factories_are_called(bank):
    async def later():
        return bank.agent()

    for factory in (bank.agent, later):
        async with thread_with(factory) as thread:
            assert (await thread.say("hi")).text == "Heard: hi"


def _unbound():
    config = {"disable_approval_response_binding": True}
    return Agent(ScriptedModel(function_invocation_configuration=config))


def _above(agent):
    return Agent(ScriptedModel(), tools=[agent.as_tool(name="delegate")])


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        ("agent", "got a str"),
        (lambda: None, "got a NoneType"),
        (lambda needs: None, "must take no arguments"),
        (
            lambda: Agent(ScriptedModel(), tools=[tool(_unbound, approval_mode="always")]),
            "never ask",
        ),
        (_unbound, "disable_approval_response_binding"),
        (lambda: _above(_unbound()), "disable_approval_response_binding"),
        (lambda: _above(_above(_unbound())), "disable_approval_response_binding"),
        (lambda: Agent(object()), "BaseChatClient"),
    ],
)
async def test_what_cannot_be_served_is_refused_in_one_line(target, problem):
    with pytest.raises(NodgateError, match=problem) as caught:
        async with serve(target):
            pass
    assert "\n" not in str(caught.value)


async def test_inspection_finds_what_would_go_wrong():
    found = await inspect_agent(cast.delegating)
    assert (found.self_test, found.binding_disabled, found.policy_ttl) == ("", False, None)
    assert found.sub_agents == {"clerk": ["pay"], "boss": ["pay"]}
    assert {name: each.gated for name, each in found.tools.items()} == {
        "clerk": False,
        "boss": True,
    }
    assert (await inspect_agent(_unbound)).binding_disabled
    assert list((await inspect_agent(cast.nested_flow)).tools) == ["pay"]
    for target in (cast.secured, cast.secured_by_config):
        assert (await inspect_agent(target)).policy_ttl == timedelta(hours=1)
    assert (await inspect_agent(cast.secured(pending_approval_ttl=None))).policy_ttl is None


async def test_inspection_finds_an_unbound_sub_agent():
    assert (await inspect_agent(_above(_above(_unbound())))).binding_disabled


async def test_self_test_fails_on_a_framework_that_ignores_an_edit(monkeypatch):
    monkeypatch.setattr("bot.framework.adapt.private_api.rewrite_pending", lambda *args: None)
    assert "those made were [1, 2]" in (await inspect_agent(cast.plain)).self_test
