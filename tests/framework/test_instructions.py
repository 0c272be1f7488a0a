"""What the agent gets with an instruction, and what its reply carries."""

import base64

import pytest
from agent_framework import Agent, Content, FunctionInvocationContext, tool

from bot.runner import File, TurnControls
from tests.framework import cast
from tests.framework.bank import PAY
from tests.framework.journal import thread_with
from tests.support.models import ScriptedModel, call, script

RECEIPT = File("receipt.png", "image/png", bytes(range(256)) * 1000)


def data_in(messages):
    return [each.uri for m in messages for each in m.contents if each.type == "data"]


@pytest.mark.parametrize("in_workflow", [False, True])
async def test_context_and_files_come_first_and_an_image_is_never_stored(bank, in_workflow):
    model = ScriptedModel()
    log = File("app.log", "text/plain", "disk full\nZoë".encode())
    target = (lambda: cast.flow(bank.agent(model, name="a"))) if in_workflow else bank.agent(model)
    async with thread_with(target) as thread:
        turn = await thread.say(PAY, context="Ana writes.", files=[log, RECEIPT])
        before, last = model.seen[0]
        assert last.text == PAY
        assert before.text.startswith("Ana writes.")
        assert "> disk full\n> Zoë" in before.text
        assert data_in([before]) == [
            f"data:image/png;base64,{base64.b64encode(RECEIPT.data).decode()}"
        ]
        assert len(turn.state) < 50_000

        thread.controls = TurnControls(files=[RECEIPT])
        await thread.approve()
        assert data_in(model.seen[-1]) == data_in([before])

        thread.turn, thread.controls = turn, TurnControls()
        await thread.approve()
    assert data_in(model.seen[-1]) == []
    assert "no longer attached" in model.seen[-1][0].text


async def test_same_message_three_times_is_three_turns():
    model = ScriptedModel()
    async with thread_with(Agent(model)) as thread:
        for text in ("ping", "ping", "ping", "count"):
            await thread.say(text)
    assert [each.text for each in model.seen[-1]] == ["ping", "Heard: ping"] * 3 + ["count"]


async def test_every_tool_knows_who_asks_and_the_status_follows_the_work():
    def who(context: FunctionInvocationContext):
        return context.metadata["slack"]["user"]

    def free(context: FunctionInvocationContext):
        return who(context)

    tools = [tool(free), tool(who, name="gated", approval_mode="always_require")]
    doing = []
    async with thread_with(Agent(ScriptedModel(), tools=tools)) as thread:
        thread.controls = TurnControls(slack={"user": "U1"}, report=doing.append)
        assert (await thread.say(script(call("free")))).text == "Results: U1"
        assert doing == ["", "free", ""]
        await thread.say(script(call("gated"), call("free")))
        assert (await thread.approve()).text == "Results: U1 | U1"


async def test_images_of_a_reply_are_passed_on_and_do_not_cost_the_history():
    chart = Content.from_data(RECEIPT.data, "image/png")
    link = Content.from_uri("https://example.com/a.pdf", media_type="application/pdf")
    model = ScriptedModel(["Here.", chart, link])
    async with thread_with(Agent(model)) as thread:
        turn = await thread.say("draw")
        assert turn.files == [File("file-1.png", "image/png", RECEIPT.data)]
        assert (turn.text, turn.notes) == ("Here.\n\nhttps://example.com/a.pdf", [])
        await thread.say("thanks")
    assert model.seen[-1][0].text == "draw"
