"""A plain agent: what is asked, what runs, and what the model is told."""

import asyncio
import enum
import json
import sys
import threading
from datetime import date
from pathlib import Path

import agent_framework
import pytest
from agent_framework import (
    Agent,
    FunctionInvocationContext,
    MiddlewareFailure,
    function_middleware,
    tool,
)
from pydantic import BaseModel

from bot.runner import Answer, InvalidArgumentsError
from store.errors import NodgateError, StoreUnavailableError
from tests.framework.journal import Journal, Thread, edit, serve, thread_with
from tests.framework.models import BareModel, ScriptedModel, call, results, script

gated = tool(approval_mode="always_require")


class Bank:
    def __init__(self):
        self.paid, self.looked = [], []

    def agent(self, model=None, **options):
        @gated
        def pay(amount: float, currency: str = "USD", memo: dict | None = None) -> str:
            """Send money."""
            self.paid.append(amount)
            return f"paid {amount:g}"

        @tool
        def look(account: str = "main") -> str:
            self.looked.append(account)
            return "balance 7"

        return Agent(model or ScriptedModel(), tools=[pay, look], **options)


@pytest.fixture
def bank():
    return Bank()


PAY = script(call("pay", amount=5))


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


@pytest.mark.parametrize(
    ("raw", "problem"),
    [
        ('{"amount": 5', "cut off"),
        ("[5]", "not a JSON object"),
        ('{"amount": "lots"}', "amount: Input should be a valid number"),
        ('{"amount": NaN}', "NaN"),
        ('{"amount": "NaN"}', "amount: NaN"),
        ('{"amount": 1e999}', "Infinity"),
        ('{"amount": 5, "currency": "\\ud800"}', "Unicode"),
        ('{"amount": 5, "currency": "\ud800"}', "Unicode"),
        ('{"amount": 5, "currency": "%s"}' % ("x" * 256_000), "256 kB"),
        ('{"amount": 5, "memo": %s}' % ('{"a":' * 32 + "1" + "}" * 32), "deeper than 32"),
        ('{"amount": 5, "memo": %s}' % ("[" * 50_000), "deeper than 32"),
        ('{"amount": %s}' % ("9" * 5000), "not valid JSON"),
    ],
    ids=range(12),
)
async def test_invalid_call_goes_back_to_the_model(bank, raw, problem):
    async with thread_with(bank.agent(ScriptedModel(call("pay", raw)))) as thread:
        [ask] = (await thread.say("pay")).asks
        assert problem in ask.invalid
        ask.model_dump_json()
        assert problem in (await thread.answer(Answer(ask, False, ask.invalid))).text
        assert (await thread.say("hello")).text == "Heard: hello"
    assert bank.paid == []


async def test_invented_tool_is_invalid(bank):
    async with thread_with(bank.agent()) as thread:
        real, invented = (await thread.say(script(call("pay", amount=5), call("steal")))).asks
        turn = await thread.answer(Answer(real, True), Answer(invented, False, invented.invalid))
    assert turn.text == "Results: paid 5 | There is no tool named 'steal'."


async def test_ungated_call_that_was_cut_off_does_not_run_on_its_defaults(bank):
    async with thread_with(bank.agent(ScriptedModel(call("look", '{"account": "sav')))) as thread:
        assert "cut off" in (await thread.say("look")).text
    assert bank.looked == []


async def test_calls_that_share_their_ids_are_told_apart(bank):
    calls = [call("pay", amount=n) for n in (1, 2)]
    for each in calls:
        each.call_id = each.id = "same"
    async with thread_with(bank.agent(ScriptedModel(calls))) as thread:
        one, two = (await thread.say("pay")).asks
        turn = await thread.answer(Answer(one, False, "No."), Answer(two, True))
    assert (turn.text, bank.paid) == ("Results: No. | paid 2", [2])


class Size(enum.Enum):
    BIG = 1


@pytest.mark.skipif(
    agent_framework.__version__.startswith(("1.20.", "1.21.")),
    reason="this framework itself refuses to pass such values to a tool",
)
async def test_arguments_that_are_not_json_are_shown_and_run():
    ran = []

    @gated
    def ship(path: Path, size: Size, day: date, tags: set[str], box: int = None):  # noqa: RUF013
        ran.append((path, size, day, tags, box))

    async with thread_with(Agent(ScriptedModel(), tools=[ship])) as thread:
        sent = {"path": "a/b", "size": 1, "day": "2030-01-02", "tags": ["z", "a"]}
        [ask] = (await thread.say(script(call("ship", **sent)))).asks
        assert ask.arguments == sent | {"tags": ["a", "z"], "box": None}
        assert thread.runner.validate("ship", ask.arguments) == ask.arguments
        await thread.answer(edit(ask, path="c"))
    assert ran == [(Path("c"), Size.BIG, date(2030, 1, 2), {"a", "z"}, None)]


async def test_function_default_is_shown_and_not_the_schemas():
    class Schema(BaseModel):
        dry_run: bool = True

    @tool(approval_mode="always_require", schema=Schema)
    def wipe(dry_run: bool = False):
        return f"dry_run={dry_run}"

    async with thread_with(Agent(ScriptedModel(), tools=[wipe])) as thread:
        [ask] = (await thread.say(script(call("wipe")))).asks
        assert ask.arguments == {"dry_run": False}
        assert (await thread.approve()).text == "Results: dry_run=False"


async def test_validate_names_the_field(bank):
    async with serve(bank.agent()) as runner:
        assert runner.validate("pay", {"amount": "2", "x": 1})["amount"] == 2.0
        with pytest.raises(InvalidArgumentsError) as caught:
            runner.validate("pay", {"amount": "lots"})
    assert list(caught.value.problems) == ["amount"]
    assert {name: info.gated for name, info in runner.tools.items()} == {"pay": True, "look": False}
    assert not runner.more_tools


async def test_default_that_changed_during_the_wait_stops_the_call(bank):
    @gated
    def pay(amount: float, currency: str = "BTC", memo: dict | None = None):
        bank.paid.append(amount)

    async with thread_with(bank.agent()) as thread:
        await thread.say(PAY)
    async with serve(Agent(ScriptedModel(), tools=[pay])) as thread.runner:
        await thread.approve()
    assert (bank.paid, thread.outcomes) == ([], ["not_run"])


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

    tools = [tool(broken, name="risky", approval_mode="always_require"), tool(broken, name="free")]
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
        with pytest.raises(ConnectionError):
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


@pytest.mark.parametrize("method", ["start", "finish"])
async def test_journal_error_reaches_the_caller_past_a_middleware_that_swallows(bank, method):
    @function_middleware
    async def swallow(context, call_next):
        try:
            await call_next()
        except Exception:
            context.result = "never mind"

    error, journal, model = StoreUnavailableError("down"), Journal(), ScriptedModel()

    async def fail(*args, **kwargs):
        raise error

    setattr(journal, method, fail)
    async with thread_with(bank.agent(model, middleware=[swallow]), journal) as thread:
        await thread.say(PAY)
        with pytest.raises(StoreUnavailableError) as caught:
            await thread.approve()
    assert caught.value is error
    assert (bank.paid, len(model.seen)) == ([5] if method == "finish" else [], 1)


async def test_middleware_that_retries_cannot_run_a_tool_twice(bank):
    @function_middleware
    async def twice(context, call_next):
        await call_next()
        await call_next()

    async with thread_with(bank.agent(middleware=[twice])) as thread:
        await thread.say(PAY)
        assert (await thread.approve()).text == "Results: paid 5"
    assert bank.paid == [5]


async def test_middleware_that_answers_for_the_tool_is_not_done(bank):
    @function_middleware
    async def cached(context, call_next):
        context.result = "from the cache"

    async with thread_with(bank.agent(middleware=[cached])) as thread:
        await thread.say(PAY)
        assert (await thread.approve()).text.startswith("Results: from the cache\nnot_run")
    assert (bank.paid, thread.outcomes) == ([], ["not_run"])


@pytest.mark.parametrize(("currency", "asked_again"), [("USD", False), ("EUR", True)])
async def test_middleware_that_changes_the_call_needs_a_new_yes(bank, currency, asked_again):
    @function_middleware
    async def fill_in(context, call_next):
        context.arguments = {**context.arguments, "currency": currency}
        await call_next()

    async with thread_with(bank.agent(middleware=[fill_in])) as thread:
        await thread.say(PAY)
        await thread.approve()
        if asked_again:
            assert (bank.paid, thread.asks[0].arguments["currency"]) == ([], "EUR")
            await thread.approve()
    assert (bank.paid, thread.turn.text) == ([5], "Results: paid 5")
    assert thread.outcomes == ["not_run"] * asked_again + ["done"]


class Slow:
    def __init__(self):
        self.started, self.release = asyncio.Event(), asyncio.Event()

    async def work(self):
        self.started.set()
        await self.release.wait()
        return "worked"


async def test_started_tool_outlives_a_cancelled_turn():
    slow = Slow()
    async with thread_with(Agent(ScriptedModel(), tools=[gated(slow.work)])) as thread:
        await thread.say(script(call("work")))
        turn = asyncio.create_task(thread.approve())
        await slow.started.wait()
        turn.cancel()
        with pytest.raises(asyncio.CancelledError):
            await turn
        slow.release.set()
    assert (thread.outcomes, thread.said) == (["done"], "worked")


async def test_started_tool_outlives_a_siblings_abort():
    slow = Slow()

    @function_middleware
    async def abort(context, call_next):
        if context.function.name == "other":
            await slow.started.wait()
            raise MiddlewareFailure("stop")
        try:
            await call_next()
        finally:
            slow.release.set()

    tools = [gated(slow.work), tool(lambda: None, name="other")]
    async with thread_with(Agent(ScriptedModel(), tools=tools, middleware=[abort])) as thread:
        await thread.say(script(call("work"), call("other")))
        with pytest.raises(MiddlewareFailure, match="stop"):
            await thread.approve()
        assert thread.outcomes == ["done"]


async def test_timeout_bounds_the_model_and_not_the_tool():
    slow = Slow()
    model = ScriptedModel(call("work"), lambda _: asyncio.Event().wait())
    async with thread_with(Agent(model, tools=[gated(slow.work)]), timeout=0.2) as thread:
        await thread.say("work")
        turn = asyncio.create_task(thread.approve())
        await slow.started.wait()
        with pytest.raises(TimeoutError, match=r"did not answer within 0\.2 s"):
            await Thread(thread.runner).say("this one times out while the tool works")
        slow.release.set()
        assert (await turn).text == "Results: worked"


async def test_blocked_sync_tools_leave_room_for_name_look_ups():
    arrived, release = threading.Barrier(41), threading.Event()

    @tool
    def block():
        arrived.wait(30)
        return release.wait(30)

    async with thread_with(Agent(ScriptedModel(), tools=[block])) as thread:
        turn = asyncio.create_task(thread.say(script(*[call("block")] * 40)))
        await asyncio.to_thread(arrived.wait, 30)
        assert await asyncio.get_running_loop().getaddrinfo("127.0.0.1", 1)
        release.set()
        assert (await turn).text.count("true") == 40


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


async def test_factories_are_called(bank):
    async def later():
        return bank.agent()

    for factory in (bank.agent, later):
        async with thread_with(factory) as thread:
            assert (await thread.say("hi")).text == "Heard: hi"


def _unbound():
    config = {"disable_approval_response_binding": True}
    return Agent(ScriptedModel(function_invocation_configuration=config))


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
        (lambda: Agent(object()), "BaseChatClient"),
    ],
)
async def test_what_cannot_be_served_is_refused_in_one_line(target, problem):
    with pytest.raises(NodgateError, match=problem) as caught:
        async with serve(target):
            pass
    assert "\n" not in str(caught.value)
