"""A call's arguments: what is shown is what runs, and an invalid call goes back to the model."""

import enum
from datetime import date
from pathlib import Path

import pytest
from agent_framework import Agent, tool
from pydantic import BaseModel

from bot.runner import Answer, InvalidArgumentsError
from tests.framework.bank import PAY
from tests.framework.cast import gated
from tests.framework.journal import edit, serve, thread_with
from tests.support.models import ScriptedModel, call, script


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


async def test_ungated_call_that_was_cut_off_does_not_run_on_its_defaults(bank):
    async with thread_with(bank.agent(ScriptedModel(call("look", '{"account": "sav')))) as thread:
        assert "cut off" in (await thread.say("look")).text
    assert bank.looked == []


class Size(enum.Enum):
    BIG = 1


@pytest.mark.newer_framework  # An older one itself refuses to pass such values to a tool.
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
