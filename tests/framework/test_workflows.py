"""Workflows: retries, changes during the wait, and checkpoints that cannot be trusted."""

import base64
import json
import pickle
import threading
from dataclasses import replace

import pytest
from agent_framework import (
    Agent,
    Executor,
    WorkflowBuilder,
    WorkflowContext,
    handler,
    response_handler,
)

from bot.framework import open_runner
from bot.runner import Answer, ProviderError, TurnError
from store.errors import NodgateError
from tests.framework import cast
from tests.framework.journal import KEY, Thread, edit, serve, thread_with
from tests.support.models import ScriptedModel, call, obey, script

PAY = script(call("pay", amount=5))


@pytest.mark.parametrize("target", [cast.flow, cast.nested_flow, cast.wrapped_flow])
async def test_resuming_twice_runs_the_tool_once(effects, target):
    async with thread_with(target) as thread:
        paused = await thread.say(PAY)
        for _ in range(2):
            thread.turn = paused
            turn = await thread.approve()
            assert (turn.text, list(turn.asks)) == ("Results: paid 5", [])
        [ask] = (await thread.say(PAY)).asks
        await thread.answer(Answer(ask, False, "No."))
    assert (effects(), thread.outcomes, thread.said) == (["paid 5"], ["done"], "paid 5")


async def test_edit_and_reason_reach_an_agent_of_a_workflow(effects):
    async with thread_with(cast.flow) as thread:
        one, two = (await thread.say(f"{PAY} {PAY}")).asks
        turn = await thread.answer(Answer(one, False, "No."), edit(two, amount=7))
    assert turn.text.startswith("Results: No. | paid 7\nAn approver edited")
    assert effects() == ["paid 7"]


async def test_model_error_is_retried_and_then_closed(effects):
    agent = Agent(ScriptedModel(obey, *[ConnectionError()] * 2), name="payer", tools=[cast.pay])
    async with thread_with(lambda: cast.flow(agent)) as thread:
        await thread.say(PAY)
        for _ in range(2):
            with pytest.raises(ProviderError):
                await thread.approve()
        assert "has ended" in (await thread.approve(close=True)).notes[0]
        assert (await thread.say("hello")).text == "Heard: hello"
    assert (effects(), thread.outcomes) == (["paid 5"], ["done"])


async def test_answer_is_acted_on_once(effects):
    async with thread_with(cast.shop) as thread:
        [ask] = (await thread.say("pens")).asks
        assert (ask.kind, ask.tool, ask.arguments) == ("question", "shop", {"item": "pens"})
        assert ask.form["properties"]["answer"]["type"] == "integer"
        paused = await thread.answer(Answer(ask, True, reply={"answer": "many"}))
        [again] = paused.asks
        assert "cannot use that answer" in again.warning
        for _ in range(2):
            thread.turn = paused
            turn = await thread.answer(Answer(again, True, reply={"answer": 3}))
            assert turn.text == "ordered 3 pens"
    assert (effects(), thread.outcomes) == (["ordered 3 pens"], ["not_run", "done"])


async def test_failure_after_an_answer_is_not_retried(effects):
    async with thread_with(cast.shop) as thread:
        answer = Answer((await thread.say("trouble")).asks[0], True, reply={"answer": 1})
        with pytest.raises(TurnError, match="the till is stuck"):
            await thread.answer(answer)
        assert "has ended" in (await thread.answer(answer)).notes[0]
    assert (effects(), thread.outcomes) == (["ordered 1 trouble"], ["failed"])


async def test_unanswered_question_ends_the_run(effects):
    async with thread_with(cast.shop) as thread:
        turn = await thread.answer(Answer((await thread.say("pens")).asks[0], False, "Expired."))
    assert (list(turn.asks), effects()) == ([], [])
    assert "was not answered" in turn.notes[0]


class Marker:
    """Leaves a trace if it is ever unpickled."""

    def __reduce__(self):
        return cast.effect, ("unpickled",)


def _swap_checkpoint(saved):
    return saved | {"checkpoint": base64.b64encode(pickle.dumps(Marker())).decode()}


@pytest.mark.parametrize(
    "change",
    [
        _swap_checkpoint,
        lambda saved: _swap_checkpoint({"ledger": {}}),
        lambda saved: saved | {"ledger": saved["ledger"] | {"allowed": ["anything"]}},
        lambda saved: saved | {"signature": "é"},
        lambda saved: [],
    ],
)
async def test_changed_checkpoint_is_refused_before_it_is_unpickled(effects, change):
    async with thread_with(cast.flow) as thread:
        paused = await thread.say(PAY)
        thread.turn = replace(paused, state=json.dumps(change(json.loads(paused.state))))
        assert "signature" in (await thread.approve()).notes[0]
        assert (await thread.say("hello")).text == "Heard: hello"
    assert (effects(), thread.outcomes) == ([], ["not_run"])


async def test_a_waiting_workflow_outlasts_a_change_of_key(effects):
    async with thread_with(cast.flow) as thread:
        await thread.say(PAY)
    async with open_runner(cast.flow, signing_key=b"new", old_keys=[KEY]) as thread.runner:
        await thread.approve()
    assert len(effects()) == 1


async def test_checkpoint_of_another_thread_is_refused(effects):
    async with thread_with(cast.flow) as thread:
        other = Thread(thread.runner, name="C2:2.0")
        other.turn = await thread.say(PAY)
        await other.approve()
    assert (effects(), other.outcomes) == ([], ["not_run"])


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (lambda: cast.flow(Agent(ScriptedModel(), name="renamed")), "workflow was changed"),
        (lambda: cast.flow(Agent(ScriptedModel(), name="payer")), "no longer has a tool"),
        (cast.plain, "does not fit"),
    ],
)
async def test_deploy_during_the_wait_is_not_run(effects, later, cause):
    async with thread_with(cast.flow) as thread:
        await thread.say(PAY)
    async with serve(later) as thread.runner:
        await thread.approve()
        assert (await thread.say("hello")).text == "Heard: hello"
    assert (effects(), thread.outcomes) == ([], ["not_run"])
    assert cause in thread.said


class Opaque:
    pass


class Odd(Executor):
    @handler
    async def ask(self, text: str, ctx: WorkflowContext):
        await ctx.request_info(threading.Lock() if text == "lock" else text, Opaque)

    @response_handler
    async def go_on(self, request: object, response: Opaque, ctx: WorkflowContext):
        pass


async def test_requests_that_cannot_be_served_are_said():
    async with thread_with(lambda: WorkflowBuilder(start_executor=Odd(id="odd")).build()) as thread:
        turn = await thread.say("hello")
        with pytest.raises(TurnError, match="could not be saved"):
            await thread.say("lock")
    assert (turn.asks, turn.notes) == (
        [],
        ["odd asked for an answer that no form can give: Opaque."],
    )


class Counter(Executor):
    @handler
    async def count(self, number: int, ctx: WorkflowContext):
        pass


async def test_workflows_that_cannot_be_served_are_refused():
    one = cast.flow()
    for target, problem in (
        (one, "name a function"),
        (lambda: one, "same Workflow"),
        (one.as_agent(), "as_agent"),
        (lambda: WorkflowBuilder(start_executor=Counter(id="c")).build(), "handler for str"),
    ):
        with pytest.raises(NodgateError, match=problem):
            async with serve(target):
                pass
