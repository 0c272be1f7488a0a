"""The framework's ready-made workflows, which talk with people between their steps."""

import pytest

from bot.runner import Answer
from tests.framework.bank import PAY
from tests.framework.journal import thread_with
from tests.support.models import ScriptedModel, call

orchestrations = pytest.importorskip("agent_framework_orchestrations")


async def reply(thread, text):
    [question] = thread.asks
    assert (question.kind, question.takes_text) == ("question", True)
    return await thread.answer(Answer(question, True, reply={"answer": text} if text else {}))


@pytest.mark.newer_framework  # An older one loads the agent's history after the guard's check.
async def test_handoff_talks_hands_over_and_asks_for_approval(bank):
    first = ScriptedModel("How can I help?", call("handoff_to_billing"))
    second = ScriptedModel("How much?")

    def build():
        keeps = {"require_per_service_call_history_persistence": True}
        agents = [
            bank.agent(first, name="triage", **keeps),
            bank.agent(second, name="billing", **keeps),
        ]
        return (
            orchestrations.HandoffBuilder(participants=agents).with_start_agent(agents[0]).build()
        )

    async with thread_with(build) as thread:
        assert (await thread.say("hello", context="Ana writes.")).text == "How can I help?"
        assert [each.text for each in first.seen[0]] == ["Ana writes.", "hello"]
        assert (thread.asks, thread.turn.forgot) == ([], False)
        turn = await thread.say("a refund", context="Ben writes.")
        assert (turn.text, turn.notes) == ("How much?", [])
        [ask] = (await thread.say(PAY)).asks
        assert (ask.kind, ask.takes_text, bank.paid) == ("approval", False, [])
        assert (await thread.approve()).text == "Results: paid 5"
        assert (await thread.say("thanks")).text == "Heard: thanks"
    heard = [each.text for each in second.seen[-1] if each.role == "user"]
    assert heard == ["Ana writes.", "hello", "Ben writes.", "a refund", PAY, "thanks"]
    assert (bank.paid, set(thread.outcomes)) == ([5], {"done"})


async def test_with_request_info_takes_feedback_until_the_reply_is_accepted(bank):
    def build():
        builder = orchestrations.SequentialBuilder(participants=[bank.agent(name="writer")])
        return builder.with_request_info().build()

    async with thread_with(build) as thread:
        [question] = (await thread.say("a draft", context="Ana writes.")).asks
        assert (question.arguments, thread.turn.forgot) == ({"reply": "Heard: a draft"}, False)
        await reply(thread, PAY)
        [question] = (await thread.approve()).asks
        assert question.arguments == {"reply": "Results: paid 5"}
        turn = await reply(thread, "")
    assert turn.forgot
    assert (turn.text, list(turn.asks), bank.paid) == ("Results: paid 5", [], [5])
