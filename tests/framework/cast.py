"""Agents and workflows of every kind. Their tools write to the file named by CAST_EFFECTS."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from agent_framework import (
    Agent,
    AgentResponse,
    Content,
    ContextProvider,
    Executor,
    FunctionTool,
    Message,
    SkillsProvider,
    ToolApprovalMiddleware,
    WorkflowBuilder,
    WorkflowContext,
    WorkflowExecutor,
    handler,
    response_handler,
    tool,
)
from agent_framework.security import (
    LabelTrackingFunctionMiddleware,
    PolicyEnforcementFunctionMiddleware,
    SecureAgentConfig,
)

from tests.support.models import ScriptedModel, obey

gated = tool(approval_mode="always_require")


def effect(what):
    with Path(os.environ["CAST_EFFECTS"]).open("a") as file:
        file.write(f"{what}\n")
    return what


@gated
def pay(amount: int, currency: str = "USD"):
    return effect(f"paid {amount}")


def plain():
    return Agent(ScriptedModel(), tools=[pay])


def streaming():
    return Agent(ScriptedModel(only_streams=True), tools=[pay])


def toolless():
    return Agent(ScriptedModel())


class Reminder(ContextProvider):
    async def before_run(self, *, agent, session, context, state):
        context.extend_messages(self, [Message("user", ["Remember the budget."])])
        context.extend_tools(self.source_id, [pay])


def _past_reminder(messages):
    return obey([each for each in messages if each.text != "Remember the budget."])


def with_provider():
    return Agent(ScriptedModel(*[_past_reminder] * 9), context_providers=[Reminder("reminder")])


def one_at_a_time():
    rules = [lambda call: call.parse_arguments()["amount"] < 10]
    middleware = [ToolApprovalMiddleware(auto_approval_rules=rules)]
    return Agent(ScriptedModel(), name="clerk", tools=[pay], middleware=middleware)


@tool(additional_properties={"source_integrity": "untrusted", "accepts_untrusted": True})
def fetch():
    return "a page from the web"


@tool
def send(text: str):
    return effect(f"sent {text}")


def secured(hide=False, model=None, **policy):
    middleware = [
        LabelTrackingFunctionMiddleware(auto_hide_untrusted=hide),
        PolicyEnforcementFunctionMiddleware(**({"approval_on_violation": True} | policy)),
    ]
    return Agent(model or ScriptedModel(), tools=[fetch, send, pay], middleware=middleware)


def secured_and_forgetful(model=None):
    """Its policy middleware finds the first request that it resumes to be two hours old."""
    agent = secured(model=model)

    class Ageing(ContextProvider):
        aged = False

        async def before_run(self, *, agent, session, context, state):
            if not self.aged and _age(session.state):
                self.aged = effect("two hours passed")

    agent.context_providers.append(Ageing("ageing"))
    return agent


def _age(state):
    if not isinstance(state, dict):
        return False
    if "created_at" in state:
        state["created_at"] -= timedelta(hours=2).total_seconds()
        return True
    return any(map(_age, state.values()))


def blocking():
    return secured(approval_on_violation=False)


def secured_by_config():
    config = SecureAgentConfig(auto_hide_untrusted=False, approval_on_violation=True)
    return Agent(ScriptedModel(), tools=[fetch, send], context_providers=[config])


def delegating():
    clerk = one_at_a_time()
    boss = clerk.as_tool(name="boss", approval_mode="always_require")
    return Agent(ScriptedModel(), tools=[clerk.as_tool(), boss])


def skilled():
    def run(skill, script, args=None):
        command = [sys.executable, script.full_path, *(args or ())]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    skills = SkillsProvider.from_paths(os.environ["CAST_SKILLS"], script_runner=run)
    return Agent(ScriptedModel(), context_providers=[skills])


def curious():
    schema = {"type": "object", "properties": {"question": {"type": "string"}}}
    ask = FunctionTool(name="ask_user", description="Ask the user.", input_model=schema)
    return Agent(ScriptedModel(), tools=[ask, pay, send])


LINK = "https://login.example.com/consent?state=only-yours"


def _needs_consent(messages):
    if messages[-1].text == "calendar":
        return Content.from_oauth_consent_request(LINK)
    if messages[-1].text == "dance":
        return ["Let me see.", Content("interpretive_dance", user_input_request=True)]
    return obey(messages)


def consenting():
    return Agent(ScriptedModel(*[_needs_consent] * 9))


def flow(agent=None):
    payer = agent or Agent(ScriptedModel(), name="payer", tools=[pay])
    return WorkflowBuilder(start_executor=payer).build()


def nested_flow():
    inner = WorkflowExecutor(flow(), "inner", allow_direct_output=True, propagate_request=True)
    return WorkflowBuilder(start_executor=inner).build()


@dataclass
class Order:
    item: str


class Shop(Executor):
    @handler
    async def ask(self, item: str, ctx: WorkflowContext[None, str]):
        await ctx.request_info(Order(item), int)

    @response_handler
    async def order(self, request: Order, count: int, ctx: WorkflowContext[None, str]):
        done = effect(f"ordered {count} {request.item}")
        if request.item == "trouble":
            raise OSError("the till is stuck")
        if request.item == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        await ctx.yield_output(done)


def shop():
    return WorkflowBuilder(start_executor=Shop(id="shop")).build()


class Wrapper(Executor):
    """An agent inside a custom executor, where the guard cannot be put."""

    def __init__(self, agent=None):
        super().__init__(id="wrapper")
        self._agent = agent or plain()
        self._session = self._agent.create_session()

    @handler
    async def begin(self, text: str, ctx: WorkflowContext[None, AgentResponse]):
        for request in (await self._agent.run(text, session=self._session)).user_input_requests:
            await ctx.request_info(request, Content)

    @response_handler
    async def go_on(self, _: Content, answer: Content, ctx: WorkflowContext[None, AgentResponse]):
        message = Message("user", [answer])
        await ctx.yield_output(await self._agent.run(message, session=self._session))

    async def on_checkpoint_save(self):
        return self._session.to_dict()

    async def on_checkpoint_restore(self, state):
        self._session = type(self._session).from_dict(state)


def wrapped_flow():
    return WorkflowBuilder(start_executor=Wrapper()).build()


def hosted():
    from agent_framework.openai import OpenAIChatClient

    return Agent(OpenAIChatClient(model="m", api_key="test", base_url=os.environ["CAST_HOST"]))


def stored():
    from agent_framework.openai import OpenAIChatClient

    client = OpenAIChatClient(base_url=os.environ["OPENAI_BASE_URL"])
    return Agent(client, tools=[pay])
