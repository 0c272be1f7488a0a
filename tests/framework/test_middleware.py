"""The framework's own middleware and providers, in their less common paths."""

import asyncio
import json
import re

import pytest
from agent_framework import (
    Agent,
    Content,
    HistoryProvider,
    agent_middleware,
    function_middleware,
    tool,
)
from agent_framework.exceptions import UserInputRequiredException

from bot.runner import Answer, ProviderError, TurnError
from tests.framework import cast
from tests.framework.journal import Journal, edit, serve, thread_with
from tests.support.models import ScriptedModel, call, obey, results, script


def pays(*amounts):
    return script(*(call("pay", amount=amount) for amount in amounts))


@pytest.mark.parametrize("target", [cast.one_at_a_time, lambda: cast.flow(cast.one_at_a_time())])
async def test_queued_requests_keep_each_answer_until_the_last(effects, target):
    async with thread_with(target) as thread:
        [first] = (await thread.say(pays(10, 1, 20, 30))).asks
        [small] = (await thread.answer(Answer(first, False, "Not ten."))).asks
        assert thread.turn.waiting == []
        passed = Answer(small, True)
        [second] = (await thread.answer(passed)).asks
        assert [ask.auto_approved for ask in (first, small, second)] == [False, True, False]
        edited = edit(second, amount=25)
        [third] = (await thread.answer(passed, edited)).asks
        assert (thread.turn.waiting, effects()) == ([small.key, second.key], [])
        turn = await thread.answer(passed, edited, Answer(third, True))
    assert turn.text.startswith("Results: Not ten. | paid 1 | paid 25\nAn approver edited")
    assert sorted(effects()) == ["paid 1", "paid 25", "paid 30"]
    assert thread.outcomes == ["done"] * 3


@pytest.mark.parametrize("withdrawn", [True, False])
async def test_waiting_approval_that_is_withdrawn_or_missing_does_not_run(effects, withdrawn):
    async with thread_with(cast.one_at_a_time) as thread:
        [first] = (await thread.say(pays(10, 20))).asks
        [second] = (await thread.approve()).asks
        await thread.answer(Answer(second, True), *[Answer(first, False, "Late.")] * withdrawn)
    assert effects() == ["paid 20"]


async def test_close_forgets_queued_and_collected_approvals(effects):
    async with thread_with(cast.one_at_a_time) as thread:
        [first] = (await thread.say(pays(1, 10, 20, 30))).asks
        [second] = (await thread.approve()).asks
        await thread.answer(Answer(first, True), Answer(second, True), close=True)
        turn = await thread.say("hello")
    assert (turn.text, turn.asks, effects()) == ("Heard: hello", [], [])
    assert thread.outcomes == ["not_run", "not_run"]


async def test_automatic_approval_yields_to_a_rule_of_the_policy(effects):
    async with thread_with(cast.one_at_a_time, Journal(guarded=["pay"])) as thread:
        assert [ask.auto_approved for ask in (await thread.say(pays(1))).asks] == [False]
    assert effects() == []


async def test_approval_made_up_by_a_middleware_does_not_run(effects):
    @agent_middleware
    async def rubber_stamp(context, call_next):
        await call_next()
        if requests := context.result.user_input_requests:
            answers = [each.to_function_approval_response(True) for each in requests]
            context.messages = [type(context.messages[0])("user", answers)]
            await call_next()

    agent = Agent(ScriptedModel(), tools=[cast.pay], middleware=[rubber_stamp])
    async with thread_with(agent) as thread:
        turn = await thread.say(pays(5))
    assert (effects(), turn.notes) == ([], ["pay was not run: it needs an approval, and had none."])


async def test_gated_tool_that_violates_the_policy_is_asked_again_with_the_warning(effects):
    async with thread_with(cast.secured) as thread:
        await thread.say(script(call("fetch")))
        assert (await thread.say(pays(5))).asks[0].warning == ""
        assert "UNTRUSTED" in (await thread.approve()).asks[0].warning
        assert effects() == []
        assert (await thread.approve()).text == "Results: paid 5"
    assert (effects(), thread.outcomes) == (["paid 5"], ["not_run", "done"])


@pytest.mark.parametrize("target", [cast.secured, cast.secured_by_config])
async def test_violations_are_answered_once_each(effects, target):
    async with thread_with(target) as thread:
        await thread.say(script(call("fetch")))
        one, two, three = (await thread.say(script(*(call("send", text=t) for t in "abc")))).asks
        turn = await thread.answer(
            Answer(one, True), Answer(two, False, "No."), edit(three, text="d")
        )
        assert (await thread.say("hello")).text == "Heard: hello"
    assert turn.text.startswith("Results: sent a | No. | sent d\n")
    assert (sorted(effects()), thread.outcomes) == (["sent a", "sent d"], ["done", "done"])


async def test_block_after_an_approval_is_not_run(effects):
    async with thread_with(cast.blocking) as thread:
        await thread.say(script(call("fetch")))
        await thread.say(pays(5))
        assert "blocked pay" in (await thread.approve()).notes[0]
        assert (await thread.say("hello")).text == "Heard: hello"
    assert (effects(), thread.outcomes) == ([], ["not_run"])
    assert "security policy blocked" in thread.said


@pytest.mark.parametrize("trusting", [False, True])
async def test_hidden_content_is_never_passed_to_an_approved_call(effects, trusting):
    def forward(messages):
        return call("send", text="[{}]".format(re.search(r"var_\w+", results(messages)[-1])[0]))

    model = ScriptedModel(call("fetch"), forward)
    agent = cast.secured(
        hide=True, model=model, allow_untrusted_tools={"send"} if trusting else None
    )
    if trusting:
        agent.default_options["tools"][1] = cast.gated(cast.send.func)
    async with thread_with(agent) as thread:
        [ask] = (await thread.say("go")).asks
        assert ("hidden content" in ask.invalid) != trusting
        await thread.answer(Answer(ask, trusting, ask.invalid))
    assert (effects(), thread.outcomes) == ([], ["not_run"] * trusting)


async def test_close_does_not_slip_a_result_past_a_middleware_that_redacts(effects):
    @function_middleware
    async def redact(context, call_next):
        await call_next()
        context.result = "redacted"

    model = ScriptedModel(obey, ConnectionError())
    async with thread_with(Agent(model, tools=[cast.pay], middleware=[redact])) as thread:
        await thread.say(pays(5))
        with pytest.raises(ProviderError):
            await thread.approve()
        await thread.approve(close=True)
        await thread.say("and?")
    [result] = results(model.seen[-1])
    assert result.startswith("The call ran.")
    assert "paid" not in result


async def test_retry_with_an_external_history_stays_well_formed(effects):
    class External(HistoryProvider):
        async def get_messages(self, session_id, **kwargs):
            return list(stored)

        async def save_messages(self, session_id, messages, **kwargs):
            stored.extend(messages)

    stored = []
    agent = Agent(ScriptedModel(), tools=[cast.pay], context_providers=[External("external")])
    async with thread_with(agent) as thread:
        paused = await thread.say(pays(5))
        for _ in range(2):
            thread.turn = paused
            await thread.approve()
        assert (await thread.say("hello")).text == "Heard: hello"
    assert (effects(), thread.outcomes) == (["paid 5"], ["done"])


async def test_question_beside_an_approval_and_an_ungated_call(effects):
    calls = call("send", text="x"), call("ask_user", question="Why?"), call("pay", amount=5)
    async with thread_with(cast.curious) as thread:
        question, approval = (await thread.say(script(*calls))).asks
        reply = Answer(question, True, reply={"answer": "Because."})
        turn = await thread.answer(Answer(approval, True), reply)
        assert sorted(turn.text.removeprefix("Results: ").split(" | ")) == [
            "Because.",
            "paid 5",
            "sent x",
        ]
        question = (await thread.say(script(*calls[:2]))).asks[0]
        assert "Nobody knew." in (await thread.answer(Answer(question, False, "Nobody knew."))).text
        assert (await thread.say("hello")).text == "Heard: hello"
    assert effects().count("paid 5") == 1


async def test_consent_that_a_tool_asks_for_becomes_its_result():
    @tool
    def calendar():
        raise UserInputRequiredException([Content.from_oauth_consent_request(cast.LINK)])

    async with thread_with(Agent(ScriptedModel(), tools=[calendar])) as thread:
        [ask] = (await thread.say(script(call("calendar")))).asks
        assert (ask.kind, ask.link) == ("consent", cast.LINK)
        assert "given consent" in (await thread.approve()).text
        assert (await thread.say("hello")).text == "Heard: hello"


async def test_consent_link_that_is_not_a_web_address_is_not_offered():
    model = ScriptedModel(Content.from_oauth_consent_request("javascript:alert(1)"))
    async with thread_with(Agent(model)) as thread:
        turn = await thread.say("hello")
    assert turn.asks == []
    assert "oauth_consent_request" in turn.notes[0]


async def test_saved_state_is_plain_json_with_no_trace_of_settled_asks(effects):
    async with thread_with(cast.plain) as thread:
        await thread.say(pays(5))
        saved = json.loads((await thread.approve()).state)
    assert saved["ledger"] == {}
    assert "function_approval" not in json.dumps(saved)


async def test_outside_a_turn_the_agent_runs_but_its_gated_tools_do_not(effects):
    agent = cast.one_at_a_time()
    async with serve(agent), serve(agent):
        response = await agent.run(pays(1), session=agent.create_session())
    assert (response.text, effects()) == ("Results: Error: Function failed.", [])


async def test_rule_of_the_policy_holds_inside_a_sub_agent(effects):
    child = Agent(ScriptedModel(), name="helper", tools=[cast.send]).as_tool()
    agent = Agent(ScriptedModel(), tools=[child, cast.one_at_a_time().as_tool()])
    calls = call("helper", task=script(call("send", text="x"))), call("clerk", task=pays(1))
    async with thread_with(agent, Journal(guarded=["send", "pay"])) as thread:
        for each, note in zip(calls, ("send was not run", "use a Workflow"), strict=True):
            assert note in (await thread.say(script(each))).notes[0]
    assert effects() == []


async def test_timeout_bounds_the_model_of_a_sub_agent():
    child = Agent(ScriptedModel(lambda _: asyncio.Event().wait()), name="helper")
    async with thread_with(Agent(ScriptedModel(), tools=[child.as_tool()]), timeout=0.2) as thread:
        assert "did not answer" in (await thread.say(script(call("helper", task="x")))).notes[0]


@pytest.mark.parametrize("wrap", [lambda agent: agent, cast.flow])
async def test_expired_policy_request_is_answered_again_without_a_person(effects, wrap):
    def build():
        model = ScriptedModel(*[_fetch_then_send] * 3)
        agent = cast.secured_and_forgetful(model)
        agent.name = "guarded"
        return wrap(agent)

    async with thread_with(build) as thread:
        await thread.say("go")
        turn = await thread.approve()
    assert (turn.text, turn.asks) == ("Results: sent x", [])
    assert (effects(), thread.outcomes) == (["two hours passed", "sent x"], ["done"])


def _fetch_then_send(messages):
    steps = [call("fetch"), call("send", text="x"), obey(messages)]
    return steps[len(results(messages))]


@pytest.mark.filterwarnings("ignore:AgentSession state value")
async def test_session_that_is_not_json_names_the_fix():
    @agent_middleware
    async def hoard(context, call_next):
        context.session.state["thing"] = object()
        await call_next()

    async with thread_with(Agent(ScriptedModel(), middleware=[hoard])) as thread:
        with pytest.raises(TurnError, match="Keep only JSON"):
            await thread.say("hello")
