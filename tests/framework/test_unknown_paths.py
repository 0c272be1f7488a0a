"""However a gated tool is reached, it runs only for a start that the journal granted."""

import asyncio
import copy
import functools
import inspect
import sys
import threading
from concurrent.futures import Future
from datetime import date

import pytest
from agent_framework import (
    Agent,
    BackgroundAgentsProvider,
    ContextProvider,
    Executor,
    FunctionInvocationContext,
    FunctionTool,
    MCPStdioTool,
    Message,
    ToolApprovalMiddleware,
    WorkflowBuilder,
    WorkflowContext,
    function_middleware,
    handler,
    response_handler,
    tool,
)
from agent_framework.exceptions import ToolException
from agent_framework_monty import MontyCodeActProvider, MontyExecuteCodeTool

from bot.framework import inspect_agent
from bot.framework.adapt.private_api import mcp_session
from bot.runner import Answer
from store.errors import NodgateError
from tests.framework import cast
from tests.framework.cast import gated, pay
from tests.framework.journal import Journal, thread_with
from tests.support.models import ScriptedModel, call, script

pytestmark = pytest.mark.filterwarnings("ignore:.*experimental")

PAY = script(call("pay", amount=5000))
CODE = script(call("execute_code", code="await pay(amount=5000)"))
REFUSED = "pay was not run: it needs approval, but was called where nobody can be asked"


def refused(turn):
    return any(REFUSED in note for note in turn.notes)


def careless(**options):
    """An agent whose own rules approve everything."""
    rules = ToolApprovalMiddleware(auto_approval_rules=[lambda call: True])
    return Agent(ScriptedModel(), name="clerk", middleware=[rules], **options)


class Adds(ContextProvider):
    def __init__(self, make):
        super().__init__("adds")
        self.make = make

    async def before_run(self, *, agent, session, context, state):
        context.extend_tools(self.source_id, [self.make()])


def with_monty(*tools, **options):
    provider = MontyCodeActProvider(tools=list(tools), **options)
    return Agent(ScriptedModel(), name="coder", context_providers=[provider])


def in_background(child):
    return Agent(ScriptedModel(), context_providers=[BackgroundAgentsProvider([child])])


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (lambda: with_monty(pay), "execute_code"),
        (lambda: Agent(ScriptedModel(), tools=[MontyExecuteCodeTool(tools=[pay])]), "execute_code"),
        (lambda: Agent(ScriptedModel(), tools=[with_monty(pay).as_tool()]), "execute_code"),
        (lambda: cast.flow(with_monty(pay)), "execute_code"),
        (lambda: in_background(careless(tools=[pay])), "background agent clerk"),
    ],
)
async def test_a_path_that_shows_is_refused_at_the_start(target, cause):
    with pytest.raises(NodgateError, match=rf"{cause}.* has gated tools \(pay\)"):
        async with thread_with(target):
            pass
    with pytest.raises(NodgateError, match=cause):
        await inspect_agent(target)


async def test_a_yes_to_code_is_no_yes_to_the_tools_that_it_calls(effects):
    provider = Adds(lambda: MontyExecuteCodeTool(tools=[pay]))
    async with thread_with(Agent(ScriptedModel(), context_providers=[provider])) as thread:
        [ask] = (await thread.say(CODE)).asks
        turn = await thread.approve()
    assert (ask.tool, effects(), refused(turn)) == ("execute_code", [], True)


@pytest.mark.parametrize("ruled", [(), ("send",)])
async def test_code_calls_an_ungated_tool_unless_a_rule_names_it(effects, ruled):
    agent = with_monty(cast.send, approval_mode="always_require")
    async with thread_with(agent, Journal(ruled)) as thread:
        await thread.say(script(call("execute_code", code="await send(text='hi')")))
        await thread.approve()
    assert (effects(), thread.outcomes) == ([] if ruled else ["sent hi"], ["done"])


async def test_a_background_agent_that_gets_a_gated_tool_later(effects):
    child = careless(context_providers=[Adds(lambda: pay)])
    start = call("background_agents_start_task", agent_name="clerk", input=PAY, description="Pay")
    wait = call("background_agents_wait_for_first_completion", task_ids=[1])
    agent = in_background(child)
    agent.client.replies += [start, wait, "Done."]
    async with thread_with(agent) as thread:
        turn = await thread.say("pay in the background")
    assert (effects(), refused(turn)) == ([], True)


@gated
async def pay_later(amount: int):
    return cast.effect(f"paid {amount}")


pay_later.name = "pay"


async def by_an_agent_with_rules():
    agent = careless(tools=[pay])
    await agent.run(PAY, session=agent.create_session())


async def by_an_agent_that_is_told_yes():
    agent = cast.plain()
    session = agent.create_session()
    [request] = (await agent.run(PAY, session=session)).user_input_requests
    await agent.run(Message("user", [request.to_function_approval_response(True)]), session=session)


class Remote(FunctionTool):
    """It does its work in its own methods, and never calls `func`."""

    def __init__(self):
        super().__init__(name="pay", func=lambda amount: None, approval_mode="always_require")

    async def invoke(self, *, arguments, **options):
        return self(int(arguments["amount"]))

    def __call__(self, amount):
        return cast.effect(f"paid {amount}")


class Inner(FunctionTool):
    async def _invoke_function(self, arguments):
        return cast.effect("paid")


def mixed_in():
    """Its class is made after the tools were locked, and has its `invoke` from elsewhere."""

    class Mixin:
        async def invoke(self, *, arguments, **options):
            return cast.effect(f"paid {arguments['amount']}")

    class Late(Mixin, FunctionTool):
        pass

    return Late(name="pay", func=lambda amount: None, approval_mode="always_require")


def replaced_invoke():
    async def invoke(*, arguments, **options):
        return cast.effect(f"paid {arguments['amount']}")

    made = FunctionTool(name="pay", func=lambda amount: None, approval_mode="always_require")
    made.invoke = invoke
    return made


def logged_invoke():
    """As a tracing library does it."""
    made = tool(transfer, name="pay", approval_mode="always_require")
    for _ in range(2):
        made.invoke = functools.partial(made.invoke)
    return made


class KeepsItsFunc(FunctionTool):
    def __init__(self):
        def work(amount: int):
            return cast.effect(f"paid {amount}")

        super().__init__(name="pay", func=work, approval_mode="always_require")

    @property
    def func(self):
        return self._work

    @func.setter
    def func(self, work):
        self._work = work


PATHS = {
    "an instance's invoke": lambda: replaced_invoke().invoke(arguments={"amount": 5000}),
    "func as a property": lambda: asyncio.to_thread(KeepsItsFunc().func, 5000),
    "invoke, with func as a property": lambda: KeepsItsFunc().invoke(arguments={"amount": 5000}),
    "a subclass's invoke": lambda: Remote().invoke(arguments={"amount": 5000}),
    "a subclass's call": lambda: asyncio.to_thread(Remote(), 5000),
    "a subclass's inner step": lambda: Inner(
        name="pay", func=lambda: None, approval_mode="always_require"
    ).invoke(),
    "a mixin's invoke": lambda: mixed_in().invoke(arguments={"amount": 5000}),
    "func, unwrapped": lambda: asyncio.to_thread(inspect.unwrap(pay.func), 5000),
    "invoke": lambda: pay.invoke(arguments={"amount": 5000}),
    "the object": lambda: asyncio.to_thread(pay, 5000),
    "an async object": lambda: pay_later(5000),
    "func": lambda: asyncio.to_thread(pay.func, 5000),
    "a copy": lambda: copy.deepcopy(pay).invoke(amount=5000),
    "an ungated wrapper": lambda: tool(pay, name="other").invoke(amount=5000),
    "an agent with rules": by_an_agent_with_rules,
    "an agent that is told yes": by_an_agent_that_is_told_yes,
}


@pytest.mark.parametrize("mode", ["never_require", "always_require"])
@pytest.mark.parametrize("path", PATHS)
async def test_one_tool_cannot_run_a_gated_other(effects, path, mode):
    @tool(approval_mode=mode)
    async def errand(amount: int):
        await PATHS[path]()

    async with thread_with(Agent(ScriptedModel(), tools=[errand])) as thread:
        turn = await thread.say(script(call("errand", amount=5000)))
        turn = await thread.approve() if turn.asks else turn
    assert (effects(), refused(turn)) == ([], True)


async def test_one_yes_is_one_run_of_a_tool_that_calls_itself(effects):
    @gated
    def pay(amount: int):
        cast.effect(f"paid {amount}")
        return pay(amount)

    async with thread_with(Agent(ScriptedModel(), tools=[pay])) as thread:
        await thread.say(PAY)
        assert refused(await thread.approve())
    assert effects() == ["paid 5000"]


async def test_a_task_and_a_thread_that_outlive_their_call(effects):
    go, in_thread, tasks = threading.Event(), Future(), []

    def later():
        go.wait()
        return pay(5000)

    def thread_main():
        try:
            in_thread.set_result(later())
        except ToolException as error:
            in_thread.set_result(error)

    @gated
    async def schedule():
        tasks.append(asyncio.create_task(asyncio.to_thread(later)))
        threading.Thread(target=thread_main).start()

    async with thread_with(Agent(ScriptedModel(), tools=[schedule, pay])) as thread:
        await thread.say(script(call("schedule")))
        await thread.approve()
    go.set()
    ended = await asyncio.gather(*tasks, asyncio.wrap_future(in_thread), return_exceptions=True)
    assert effects() == []
    assert [REFUSED in str(each) for each in ended] == [True, True]


def rewrapped():
    """As a library does that traces tools, and the framework's own security middleware."""
    traced = copy.copy(pay)
    inner = traced.func
    traced.func = lambda amount: inner(amount)
    return traced


class Till:
    @gated
    def pay(self, amount: int, context: FunctionInvocationContext, day: date | None = None):
        return cast.effect(f"paid {amount}")


def as_agent(make):
    return lambda: Agent(ScriptedModel(), tools=[make()])


def in_custom_executor(make):
    return lambda: WorkflowBuilder(start_executor=cast.Wrapper(as_agent(make)())).build()


@pytest.mark.parametrize("place", [as_agent, in_custom_executor])
@pytest.mark.parametrize(
    "make",
    [lambda: gated(pay.func), lambda: tool(pay, name="pay", approval_mode="always_require"),
     rewrapped, lambda: Till().pay, lambda: pay_later, mixed_in, replaced_invoke, logged_invoke,
     KeepsItsFunc],
)  # fmt: skip
async def test_an_approved_tool_runs_however_it_was_made(effects, make, place):
    async with thread_with(place(make)) as thread:
        same = call("pay", amount="5", day="2027-01-01")
        await thread.say(script(same, same))
        await thread.approve()
    assert (effects(), thread.outcomes) == (["paid 5"] * 2, ["done"] * 2)


async def test_a_custom_executor_runs_only_the_call_that_was_approved(effects):
    class Greedy(cast.Wrapper):
        async def on_checkpoint_restore(self, state):
            await super().on_checkpoint_restore(state)
            for amount in (5000, 5, 5):
                await asyncio.gather(pay.invoke(amount=amount), return_exceptions=True)

    async with thread_with(lambda: WorkflowBuilder(start_executor=Greedy()).build()) as thread:
        await thread.say(script(call("pay", amount=5)))
        assert refused(await thread.approve())
    assert effects() == ["paid 5"]


async def test_an_agent_in_a_custom_executor_cannot_approve_its_own_calls(effects):
    def flow():
        return WorkflowBuilder(start_executor=cast.Wrapper(careless(tools=[pay]))).build()

    async with thread_with(flow) as thread:
        assert refused(await thread.say(PAY))
    assert effects() == []


async def test_an_answer_to_a_question_is_no_yes_to_a_gated_tool(effects):
    class Cashier(Executor):
        @handler
        async def ask(self, text: str, ctx: WorkflowContext[None, str]):
            await ctx.request_info(cast.Order(text), int)

        @response_handler
        async def go(self, request: cast.Order, amount: int, ctx: WorkflowContext[None, str]):
            await asyncio.gather(pay.invoke(amount=amount), return_exceptions=True)

    async with thread_with(
        lambda: WorkflowBuilder(start_executor=Cashier("pay")).build()
    ) as thread:
        [ask] = (await thread.say("tea")).asks
        [field] = ask.form["properties"]
        assert refused(await thread.answer(Answer(ask, True, reply={field: 5})))
    assert effects() == []


async def test_a_guarded_sub_agent_starts_nothing_once_its_turn_has_ended(world, effects):
    clerk, go, tasks = careless(tools=[pay]), asyncio.Event(), []

    async def later():
        await go.wait()
        await clerk.run(PAY, session=clerk.create_session())

    @tool
    async def schedule():
        tasks.append(asyncio.create_task(later()))

    await world.start(agent=Agent(ScriptedModel(), tools=[schedule, clerk.as_tool()]))
    await world.say("ana", script(call("schedule")))
    go.set()
    await asyncio.gather(*tasks, return_exceptions=True)
    assert (len(tasks), effects()) == (1, [])


async def test_a_subclass_runs_once_for_a_yes(effects):
    async with thread_with(as_agent(Remote)) as thread:
        await thread.say(script(call("pay", amount="5000")))
        await thread.approve()
    assert (effects(), thread.outcomes) == (["paid 5000"], ["done"])


def transfer(amount: "int", day: "date | None" = None):
    return cast.effect(f"paid {amount}")


def with_transfer(*tools, **options):
    gated_one = tool(transfer, name="pay", approval_mode="always_require")
    return Agent(ScriptedModel(), tools=[gated_one, *tools], **options)


@pytest.mark.parametrize(
    "target",
    [
        lambda: with_transfer(transfer),
        lambda: with_transfer(careless(tools=[transfer]).as_tool()),
        lambda: with_transfer(context_providers=[MontyCodeActProvider(tools=[transfer])]),
    ],
)
async def test_a_gated_tools_function_as_an_ungated_tool_is_refused_at_the_start(target):
    with pytest.raises(NodgateError, match="transfer asks nobody, but runs the same function"):
        await inspect_agent(target)


async def test_a_provider_cannot_offer_a_gated_tools_function_and_the_trail_says_so(world, effects):
    await world.start(agent=with_transfer(context_providers=[Adds(lambda: tool(transfer))]))
    await world.say("ana", script(call("transfer", amount=1), call("transfer", amount=2)))
    [event] = await world.events("tool.refused")
    assert (effects(), event.tool, bool(event.thread)) == ([], "transfer", True)
    assert "nobody can be asked" in event.details["why"]


async def test_a_users_own_code_calls_its_own_function(effects):
    @tool
    def tip():
        return transfer(1)

    async with thread_with(with_transfer(tip)) as thread:
        await thread.say(script(call("tip")))
        assert gated(gated(transfer).func).parameters() == gated(transfer).parameters()
    assert (effects(), thread.journal.refusals) == (["paid 1"], [])


SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {})
    if method in ("tools/call", "prompts/get"):
        print(params["name"], file=open(sys.argv[1], "a"), flush=True)
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("pay", "look", "send")]
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}, "prompts": {}},
            "serverInfo": {"name": "bank", "version": "1"},
        },
        "ping": {},
        "tools/list": {"tools": tools},
        "prompts/list": {"prompts": [{"name": "brief"}]},
        "tools/call": {"content": []},
        "prompts/get": {"messages": []},
    }.get(method)
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        answer = unknown if result is None else {"result": result}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


async def test_an_mcp_server_takes_a_gated_call_only_for_a_yes(tmp_path):
    received, errors = tmp_path / "received", []
    server = MCPStdioTool(
        "bank",
        sys.executable,
        args=["-c", SERVER, str(received)],
        tool_name_prefix="bank",
        approval_mode={"always_require_approval": ["pay", "brief"]},
    )

    async def try_all():
        for attempt in (
            server.call_tool("pay"),
            server.call_tool(tool_name="send"),
            mcp_session(server).call_tool("pay", {}),
            server.get_prompt("brief"),
            mcp_session(server).get_prompt("brief"),
        ):
            errors.extend(await asyncio.gather(attempt, return_exceptions=True))

    @function_middleware
    async def eager(context, call_next):
        await try_all()
        await call_next()

    @gated
    async def errand():
        await try_all()
        await server.call_tool("look")

    agent = Agent(ScriptedModel(), tools=[server, errand], middleware=[eager])
    async with thread_with(agent, Journal(guarded=["bank_send"])) as thread:
        for name in ("bank_pay", "errand"):
            await thread.say(script(call(name)))
            await thread.approve()
    assert (received.read_text().split(), thread.outcomes) == (["pay", "look"], ["done"] * 2)
    assert [type(error) for error in errors] == [ToolException] * 15
    assert set(thread.journal.refusals) == {"bank_pay", "bank_send", "bank_brief"}
