"""The guard holds whatever the agent's own middleware does around it."""

import pytest
from agent_framework import (
    AgentResponse,
    ToolApprovalMiddleware,
    agent_middleware,
    function_middleware,
)

from store.errors import StoreUnavailableError
from tests.framework.bank import PAY
from tests.framework.journal import Journal, thread_with
from tests.support.models import ScriptedModel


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


async def test_journal_error_during_an_automatic_approval_is_not_swallowed(bank):
    @agent_middleware
    async def swallow(context, call_next):
        try:
            await call_next()
        except Exception:
            context.result = AgentResponse()

    error, journal = StoreUnavailableError("down"), Journal()

    def fail(tool):
        raise error

    journal.overrules = fail
    middleware = [swallow, ToolApprovalMiddleware(auto_approval_rules=[lambda call: True])]
    async with thread_with(bank.agent(middleware=middleware), journal) as thread:
        with pytest.raises(StoreUnavailableError) as caught:
            await thread.say(PAY)
    assert (caught.value, bank.paid) == (error, [])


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
