"""What tools and models get from a thread, and what their replies bring to it."""

import pytest
from agent_framework import Agent, ChatResponse, Content, FunctionInvocationContext, Message, tool

from tests.support.models import ScriptedModel
from tests.support.world import call

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


class SeeingModel(ScriptedModel):
    """It takes images, which it counts, and its replies end for `finish_reason`."""

    finish_reason = "stop"

    def __init__(self, *replies):
        super().__init__(*replies)
        self.images = []

    async def _inner_get_response(self, *, messages, **_):
        self.images.append(sum(c.type == "data" for m in messages for c in m.contents))
        texts = [Message(m.role, [c for c in m.contents if c.type != "data"]) for m in messages]
        reply = Message("assistant", await self._reply(texts))
        return ChatResponse(messages=[reply], finish_reason=self.finish_reason)


async def test_a_tool_knows_who_asked_and_the_model_sees_the_receipt_after_a_restart(world):
    got = []

    @tool(approval_mode="always_require")
    def file_expense(amount: int, context: FunctionInvocationContext) -> str:
        got.append(context.metadata["slack"])
        return "filed"

    model = SeeingModel()
    await world.start(agent=Agent(model, tools=[file_expense]))
    receipt = world.slack.add_file("receipt.png", PNG)
    said = await world.say("ana", call("file_expense", amount=5), files=[receipt])
    [card] = world.cards(said)
    assert receipt.permalink in card.links
    await world.restart(agent=Agent(model, tools=[file_expense]))
    await world.press("ben", card, "Approve")
    who = {"user": "UANA", "name": "Ana", "email": "ana@example.com", "time_zone": "UTC"}
    assert got == [who | {"channel": said.channel, "thread_ts": said.ts}]
    assert model.images == [1, 1]


async def test_a_follow_up_still_has_the_image(world):
    model = SeeingModel()
    await world.start(agent=Agent(model))
    said = await world.say("ana", "look", files=[world.slack.add_file("receipt.png", PNG)])
    await world.say("ana", "and the total?", thread=said)
    assert model.images == [1, 1]


async def test_a_replys_image_is_uploaded_and_a_cut_reply_says_so(world):
    model = SeeingModel(["Here is the", Content.from_data(PNG, "image/png")])
    model.finish_reason = "length"
    await world.start(agent=Agent(model))
    said = await world.say("ana", "draw")
    assert [file.content for message in world.thread(said) for file in message.files] == [PNG]
    assert "cut off at the model's token limit" in world.shown(said)


async def test_a_handoff_workflow_talks_normally_and_typing_is_no_yes(world):
    orchestrations = pytest.importorskip("agent_framework_orchestrations")
    paid = []

    @tool(approval_mode="always_require")
    def refund(order: int) -> str:
        paid.append(order)
        return "refunded"

    def build():
        keeps = {"require_per_service_call_history_persistence": True}
        agents = [Agent(world.model, name=name, tools=[refund], **keeps) for name in ("a", "b")]
        builder = orchestrations.HandoffBuilder(participants=agents)
        return builder.with_start_agent(agents[0]).build()

    await world.start(agent=build)
    said = await world.slack.say("ana", "@nodgate hello", channel="ops")
    await world.say("ana", "it is urgent", thread=said)
    assert (world.shown(said), world.slack.pings) == ("Heard: hello\nHeard: it is urgent", [])
    await world.say("ana", call("refund", order=7), thread=said)
    await world.say("ben", "@nodgate yes", thread=said)
    assert paid == []
    await world.press("ben", world.cards(said)[-1], "Approve")
    assert paid == [7]
    before = world.shown(said)
    await world.advance(days=2)
    assert world.shown(said) == before
    await world.say("ana", "@nodgate reset", thread=said)
    await world.say("ana", "anew", thread=said)
    assert [each.text for each in world.model.seen[-1][1:]] == ["anew"]


async def test_an_instruction_answers_a_question_and_each_run_reads_the_thread(world):
    orchestrations = pytest.importorskip("agent_framework_orchestrations")

    def build():
        builder = orchestrations.SequentialBuilder(participants=[Agent(world.model, name="writer")])
        return builder.with_request_info().build()

    await world.start(agent=build)
    alert = await world.slack.alert("ops", "inventory is down")
    await world.say("ana", "@nodgate write a notice", thread=alert)
    await world.say("ana", "shorter", thread=alert)
    assert world.model.seen[-1][-1].text == "shorter"
    assert "Answered" in world.cards(alert)[0].shown
    await world.press("ana", world.cards(alert)[-1], "Answer")
    await world.submit("ana", {})
    await world.say("ana", "and another", thread=alert)
    read = world.model.seen[-1][0].text
    assert "> inventory is down" in read
    assert "> write a notice" in read
