"""A thread survives its model's limits and errors, with the real OpenAI clients."""

import json
import re
from datetime import timedelta

import pytest
from agent_framework import Agent, tool

from bot.framework.guard.context_window import SHORTENED
from bot.runner import File, ProviderError, TurnError
from tests.framework import cast
from tests.framework.journal import thread_with
from tests.support.models import ScriptedModel, call, results, script


@pytest.fixture(params=["OpenAIChatCompletionClient", "OpenAIChatClient"])
def client(request, openai):
    """The first sends the whole history, and the second leaves it with the provider."""
    import agent_framework_openai

    made = getattr(agent_framework_openai, request.param)()
    made.client.max_retries = 0
    return made


@tool
def dump(size: int):
    return "start " + "x" * size + " end"


async def test_result_of_575_kb_is_cut_to_fit_and_the_thread_goes_on(client, openai):
    openai.window = 30_000

    @cast.gated
    def gated(size: int):
        return dump(size)

    async with thread_with(Agent(client, tools=[dump, gated])) as thread:
        await thread.say("my name is Ana")
        turn = await thread.say(script(call("dump", size=575_000)))
        assert turn.text.startswith("Results: start x")
        assert turn.text.endswith("x end")
        assert turn.notes == [SHORTENED]
        assert openai.seen[-1][0].text == "my name is Ana"
        await thread.say(script(call("gated", size=575_000)))
        assert (await thread.approve()).text.endswith("x end")
        assert (await thread.say("hello")).text == "Heard: hello"
    assert (thread.outcomes, openai.refused) == (["done"], [])


async def test_long_conversation_loses_its_oldest_turns(client, openai):
    openai.window = 9_000
    async with thread_with(Agent(client, instructions="Be brief.")) as thread:
        for number in range(12):
            turn = await thread.say(f"{number} " + "word " * 100)
            assert turn.text.startswith(f"Heard: {number} ")
    heard = [each.text.split()[0] for each in openai.seen[-1] if each.role == "user"]
    assert heard[-2:] == ["10", "11"]
    assert "0" not in heard


async def test_model_that_can_read_nothing_is_one_sentence(client, openai):
    openai.window = 1
    async with thread_with(Agent(client)) as thread:
        with pytest.raises(TurnError, match=r"^This is more than the model can read"):
            await thread.say("word " * 2000)


async def test_errors_are_plain_and_carry_the_wait(client, openai):
    async with thread_with(Agent(client)) as thread:
        openai.failures, openai.retry_after = [429, 401, 400], "90"
        with pytest.raises(
            ProviderError, match=r"^The model's provider is limiting requests.$"
        ) as caught:
            await thread.say("hello")
        assert caught.value.retry_after == timedelta(seconds=90)
        with pytest.raises(TurnError, match=r"^The model's provider refused the bot's credentials"):
            await thread.say("hello")
        with pytest.raises(TurnError, match=r"refused the request: The server had an error.$"):
            await thread.say("hello")


async def test_images_and_pdfs_reach_the_provider(client, openai):
    files = [File("a.png", "image/png", b"png"), File("b.pdf", "application/pdf", b"pdf")]
    async with thread_with(Agent(client)) as thread:
        turn = await thread.say("look", files=files)
    *before, last = (message.text for message in openai.seen[0])
    parts = re.findall(r"<(\w+)>", " ".join(before))
    assert (parts in (["image_url", "file"], ["input_image", "input_file"]), last) == (True, "look")
    assert "base64" not in turn.state


async def test_reply_cut_at_the_token_limit_is_marked(openai):
    from agent_framework_openai import OpenAIChatCompletionClient

    async with thread_with(Agent(OpenAIChatCompletionClient())) as thread:
        assert not (await thread.say("hello")).truncated
        openai.finish_reason = "length"
        assert (await thread.say("go on")).truncated


async def test_result_of_20_mb_is_small_wherever_it_is_kept():
    model = ScriptedModel(call("dump", size=20_000_000), "Done.")
    async with thread_with(Agent(model, tools=[cast.gated(dump.func)])) as thread:
        await thread.say("dump it")
        turn = await thread.approve()
    [result] = results(model.seen[-1])
    assert "the whole has 20,000,010 characters" in result
    assert max(map(len, (result, json.dumps(thread.journal.results), turn.state))) < 200_000
    assert turn.notes == []
