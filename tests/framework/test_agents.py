"""A plain agent: what is asked, what runs, and what the model is told."""

import asyncio
import json
import sys

import pytest
from agent_framework import Agent, FunctionInvocationContext, tool

from bot.runner import Answer, ProviderError
from tests.framework.bank import PAY
from tests.framework.cast import gated
from tests.framework.journal import Journal, edit, serve, thread_with
from tests.support.models import BareModel, ScriptedModel, call, results, script


@pytest.mark.parametrize(
    "model", [ScriptedModel, BareModel, lambda: ScriptedModel(only_streams=True)]
)
async def test_approved_call_runs_once_however_often_it_is_resumed(bank, model):
    async with thread_with(bank.agent(model())) as thread:
        paused = await thread.say(script(call("pay", amount="1e4", dry_run=True), call("look")))
    [ask] = paused.asks
    assert (ask.tool, ask.description) == ("pay", "Send money.")
    assert ask.arguments == {"amount": 10000.0, "currency": "USD", "memo": None}
    assert bank.paid == []
    for _ in range(2):
        async with serve(bank.agent(model())) as thread.runner:
            thread.turn = paused
            assert (await thread.approve()).text == "Results: paid 10000 | balance 7"
    assert (bank.paid, thread.outcomes, thread.said) == ([10000], ["done"], "paid 10000")


async def test_reasons_notes_and_edits_reach_the_model_and_stay_in_the_history(bank):
    model = ScriptedModel()
    async with thread_with(bank.agent(model)) as thread:
        await thread.say(script(*(call("pay", amount=n) for n in (1, 2, 3))))
        one, two, three = thread.asks
        await thread.answer(
            edit(three, amount=30.0), Answer(two, False, "Too much."), Answer(one, True, "By Ana.")
        )
        await thread.say("thanks")
    assert sorted(bank.paid) == [1, 30]
    first, second, third = results(model.seen[-1])
    assert (first, second) == ("paid 1\nBy Ana.", "Too much.")
    assert third.startswith("paid 30\nAn approver edited this call")
    assert '"amount": 30.0' in third


async def test_ask_without_an_answer_does_not_run(bank):
    async with thread_with(bank.agent()) as thread:
        await thread.say(PAY)
        assert "nobody approved" in (await thread.answer()).text
    assert bank.paid == []


async def test_invented_tool_is_invalid(bank):
    async with thread_with(bank.agent()) as thread:
        real, invented = (await thread.say(script(call("pay", amount=5), call("steal")))).asks
        turn = await thread.answer(Answer(real, True), Answer(invented, False, invented.invalid))
    assert turn.text == "Results: paid 5 | There is no tool named 'steal'."


async def test_calls_that_share_their_ids_are_told_apart(bank):
    calls = [call("pay", amount=n) for n in (1, 2)]
    for each in calls:
        each.call_id = each.id = "same"
    async with thread_with(bank.agent(ScriptedModel(calls))) as thread:
        one, two = (await thread.say("pay")).asks
        turn = await thread.answer(Answer(one, False, "No."), Answer(two, True))
    assert (turn.text, bank.paid) == ("Results: No. | paid 2", [2])


async def test_removed_tool_is_not_run_and_the_model_is_told(bank):
    async with thread_with(bank.agent()) as thread:
        await thread.say(PAY)
    async with serve(Agent(ScriptedModel())) as thread.runner:
        turn = await thread.approve()
    assert turn.text == "Results: not_run: The agent no longer has a tool named pay."
    assert thread.outcomes == ["not_run"]


async def test_tool_removed_after_it_ran_stays_done(bank):
    async with thread_with(bank.agent(ScriptedModel(call("pay", amount=5), OSError()))) as thread:
        await thread.say("pay")
        with pytest.raises(OSError):  # noqa: PT011
            await thread.approve()
    async with serve(Agent(ScriptedModel())) as thread.runner:
        assert (await thread.approve()).text == "Results: paid 5"
    assert thread.outcomes == ["done"]


async def test_approval_that_cannot_be_bound_is_not_run(bank):
    async with thread_with(bank.agent()) as thread:
        paused = await thread.say(PAY)
        saved = json.loads(paused.state)
        del saved["session"]["state"]["tool_approval"]
        thread.turn = type(paused)(json.dumps(saved), asks=paused.asks)
        assert "not_run: The saved session no longer" in (await thread.approve()).text
        assert (await thread.say("hello")).text == "Heard: hello"
    assert (bank.paid, thread.outcomes) == ([], ["not_run"])


async def test_session_from_a_later_framework_starts_over(bank):
    async with thread_with(bank.agent()) as thread:
        paused = await thread.say(PAY)
        later = paused.state.replace('"name":"pay"', '"name":"pay","from_the_future":1')
        thread.turn = type(paused)(later, asks=paused.asks)
        assert "starts over" in (await thread.approve()).notes[0]
        assert (await thread.say("hello")).text == "Heard: hello"
    assert (bank.paid, thread.outcomes) == ([], ["not_run"])


async def test_guarded_tool_does_not_run_ungated(bank):
    async with thread_with(bank.agent(), Journal(guarded=["look"])) as thread:
        turn = await thread.say(script(call("look")))
    assert bank.looked == []
    assert "look was not run" in turn.notes[0]


async def test_tool_reads_its_approval():
    @gated
    def sign(context: FunctionInvocationContext):
        return context.metadata["approval"]["approvers"]

    async with thread_with(Agent(ScriptedModel(), tools=[sign])) as thread:
        [ask] = (await thread.say(script(call("sign")))).asks
        assert ask.arguments == {}
        assert (await thread.approve()).text == 'Results: ["U1"]'


def _cancelled():
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("fault", "said"),
    [(lambda: 1 / 0, "ZeroDivisionError"), (sys.exit, "sys.exit"), (_cancelled, "cancelled")],
)
async def test_errors_of_tools_are_recorded_and_told(fault, said):
    ran = []

    async def broken():
        ran.append(1)
        fault()

    async def free():
        await broken()

    tools = [tool(broken, name="risky", approval_mode="always_require"), tool(free)]
    async with thread_with(Agent(ScriptedModel(), tools=tools)) as thread:
        [note] = (await thread.say(script(call("free")))).notes
        paused = await thread.say(script(call("risky")))
        for _ in range(2):
            thread.turn = paused
            assert (await thread.approve()).text == "Results: Error: Function failed."
    assert said in note
    assert said in thread.said
    assert (thread.outcomes, len(ran)) == (["failed"], 2)


async def test_close_shows_what_ran_and_runs_nothing(bank):
    model = ScriptedModel([call("pay", amount=1), call("look")], ConnectionError("model down"))
    async with thread_with(bank.agent(model)) as thread:
        await thread.say("pay")
        with pytest.raises(ProviderError):
            await thread.approve()
        assert (await thread.approve(close=True)).asks == []
        await thread.say(script(call("pay", amount=2), call("look")))
        await thread.approve(close=True)
        await thread.say("what happened?")
        await thread.say("really?")
    assert results(model.seen[-1])[::2] == [
        "paid 1",
        "not_run: The turn was abandoned before the tool started.",
    ]
    assert (bank.paid, len(bank.looked), thread.outcomes) == ([1], 1, ["done", "not_run"])


async def test_long_thread_drops_its_oldest_turns_whole(bank):
    model = ScriptedModel()
    async with thread_with(bank.agent(model), history_limit=6_000) as thread:
        for n in range(30):
            await thread.say(script(call("pay", amount=n), call("look")))
            assert len((await thread.approve()).state) < 6_500
    assert bank.paid == list(range(30))
    assert model.seen[-1][0].role == "user"
    assert "paid 28" in results(model.seen[-1])
    assert "paid 1" not in results(model.seen[-1])


async def test_turn_larger_than_the_limit_is_kept_only_while_it_waits(bank):
    async with thread_with(bank.agent(), history_limit=2_000) as thread:
        await thread.say(script(call("pay", amount=5, currency="x" * 5_000)))
        turn = await thread.approve()
    assert (turn.text, len(turn.state) < 2_000) == ("Results: paid 5", True)
    assert "starts over" in turn.notes[0]
