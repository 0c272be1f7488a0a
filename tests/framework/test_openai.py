"""The real OpenAI clients, against a server that refuses malformed history."""

import runpy
from pathlib import Path

import pytest
from agent_framework import (
    Agent,
    AgentResponse,
    Message,
    MiddlewareTermination,
    agent_middleware,
    function_middleware,
    tool,
)

from bot.runner import Answer, TurnError
from tests.framework.journal import serve, thread_with
from tests.support.models import call, results, script

EXAMPLE = Path(__file__).parents[2] / "examples" / "openai_agent.py"


def example():
    return runpy.run_path(str(EXAMPLE))["agent"]


@pytest.mark.parametrize("azure", [False, True])
async def test_example_saves_only_the_approved_note(openai, monkeypatch, tmp_path, azure):
    monkeypatch.chdir(tmp_path)
    if azure:
        monkeypatch.delenv("OPENAI_API_KEY")
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", openai.url)
        monkeypatch.setenv("AZURE_OPENAI_API_KEY", "test")
        monkeypatch.setenv("AZURE_OPENAI_MODEL", "mine")
    calls = [call("save_note", name=name, text="hi") for name in ("yes", "no", "../out")]
    async with thread_with(example()) as thread:
        await thread.say(script(*calls, call("read_notes"), call("delete_note", '{"name": "ye')))
    yes, no, outside, cut = thread.asks
    async with serve(example()) as thread.runner:
        invalid = [Answer(ask, False, ask.invalid) for ask in (outside, cut)]
        turn = await thread.answer(Answer(yes, True, "By Ana."), Answer(no, False, "No."), *invalid)
        assert (await thread.say("thanks")).text == "Heard: thanks"
    assert turn.text.startswith("Results: Saved yes.\nBy Ana. | No. | Invalid call, not run. name:")
    assert [path.name for path in tmp_path.rglob("*.md")] == ["yes.md"]
    assert openai.refused == []
    assert ("/deployments/mine/" in openai.paths[0]) == azure


class Stored:
    """An agent whose history the provider keeps, unless its options say otherwise."""

    def __init__(self):
        self.paid = []

    def agent(self, **options):
        from agent_framework.openai import OpenAIChatClient

        @tool(approval_mode="always_require")
        def pay(amount: int):
            self.paid.append(amount)
            return f"paid {amount}"

        return Agent(OpenAIChatClient(), tools=[pay, tool(lambda: "7", name="look")], **options)


@pytest.fixture
def stored(openai):
    return Stored()


BATCH = script(call("pay", amount=1), call("pay", amount=2), call("look"))


@pytest.mark.parametrize("store", [True, False])
async def test_approving_makes_progress_wherever_the_history_is(openai, stored, store):
    async with thread_with(stored.agent(default_options={"store": store})) as thread:
        one, two = (await thread.say(BATCH)).asks
        turn = await thread.answer(Answer(one, True), Answer(two, False, "No."))
        await thread.say("thanks")
    assert (turn.text, turn.asks, stored.paid) == ("Results: paid 1 | No. | 7", [], [1])
    assert results(openai.seen[-1]) == ["paid 1", "No.", "7"]


async def test_closed_turn_reaches_the_provider_with_the_next_message(openai, stored):
    async with thread_with(stored.agent()) as thread:
        await thread.say(BATCH)
        openai.failures.append(403)
        with pytest.raises(TurnError, match="credentials"):
            await thread.approve()
        await thread.approve(close=True)
        turn = await thread.say("what happened?")
    assert (turn.text, turn.notes, openai.refused) == ("Heard: what happened?", [], [])
    assert results(openai.seen[-1])[:2] == ["paid 1", "paid 2"]


async def test_expired_conversation_starts_over_with_the_new_message(openai, stored):
    async with thread_with(stored.agent()) as thread:
        await thread.say("hello")
        openai.stored.clear()
        turn = await thread.say("again")
    assert turn.text == "Heard: again"
    assert "no longer has this conversation" in turn.notes[0]


async def test_conversation_that_expired_during_the_wait_remembers_what_ran(openai, stored):
    async with thread_with(stored.agent()) as thread:
        await thread.say(script(call("pay", amount=1)))
        openai.stored.clear()
        assert "starts over" in (await thread.approve()).notes[0]
        assert (await thread.say("again")).text == "Heard: again"
    assert (stored.paid, thread.outcomes) == ([1], ["done"])
    assert "paid 1" in openai.seen[-1][0].text


@pytest.mark.parametrize("store", [True, False])
async def test_tools_that_the_provider_runs_are_approved_once(openai, stored, store):
    async with thread_with(stored.agent(default_options={"store": store})) as thread:
        assert [ask.server for ask in (await thread.say("hosted")).asks] == ["wiki", "wiki"]
        await thread.approve()
        assert (await thread.say("thanks")).text == "Heard: thanks"
    assert (openai.ran, thread.outcomes) == (["edit", "break"], ["done", "failed"])
    assert thread.said == "edited Error: no such page"


async def test_result_reaches_the_provider_when_its_sibling_is_asked_again(openai, stored):
    @function_middleware
    async def at_least_two(context, call_next):
        if context.function.name == "pay":
            context.arguments = {"amount": max(2, context.arguments["amount"])}
        await call_next()

    async with thread_with(stored.agent(middleware=[at_least_two])) as thread:
        await thread.say(BATCH)
        assert [ask.arguments for ask in (await thread.approve()).asks] == [{"amount": 2}]
        await thread.approve()
        assert (await thread.say("thanks")).text == "Heard: thanks"
    assert (stored.paid, openai.refused) == ([2, 2], [])


@pytest.mark.parametrize("store", [True, False])
async def test_turn_that_a_middleware_cuts_off_leaves_the_thread_usable(openai, stored, store):
    @function_middleware
    async def stop_looking(context, call_next):
        context.result = "Stopped."
        raise MiddlewareTermination

    @agent_middleware
    async def only_text(context, call_next):
        context.result = AgentResponse(messages=[Message("assistant", ["Write something."])])
        if context.messages[-1].text:
            await call_next()

    agent = stored.agent(middleware=[stop_looking, only_text], default_options={"store": store})
    async with thread_with(agent) as thread:
        await thread.say(script(call("look")))
        await thread.say(BATCH)
        await thread.approve()
        turn = await thread.say("thanks")
    assert (turn.text, turn.notes, openai.refused) == ("Heard: thanks", [], [])
    assert (stored.paid, thread.outcomes) == ([], ["not_run", "not_run"])
