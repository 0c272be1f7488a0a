"""Tools that are made at run time have an identity too."""

from agent_framework import FunctionTool

from bot.framework.runners.identity import identities


def test_a_tool_without_a_module_has_one():
    def ping() -> str:
        return "pong"

    tools = {"ping": FunctionTool(name="ping", func=ping)}
    before, ping.__module__ = identities("app:agent", tools, None), None
    assert identities("app:agent", tools, None) == before
