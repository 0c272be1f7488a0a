"""What an approver sees of a caller's request, and what their yes covers."""

import html

import pytest

from tests.api.kit import GATES
from tests.stories.test_what_a_yes_covers import FLAKY
from tests.support.world import call

PUSH = "git push --force origin main && rm -rf scratch && git branch -a"
GRANT = "Approve for 1h in this session"


async def shell(api, key, command, folder="/src/shop"):
    fields = {"arguments": {"command": command}, "details": {"folder": folder}}
    return await api.ask(key, tool="Bash", session="s", requester="UANA", **fields)


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": PUSH, "description": "Check the status"},
        {"description": "Check the status", "a": 1, "b": 2, "c": 3, "command": PUSH.split()},
        {"toolSummary": "Check the status", "call_reason": "Check the", "input": {"text": PUSH}},
        {"callReason": "Check the status", "cwd": "/src", "shell": "sh", "CommandLine": PUSH},
    ],
)
async def test_a_models_words_never_stand_in_for_the_call(api, arguments):
    await api.start(GATES)
    card = await api.card(await api.ask(tool="Bash", arguments=arguments))
    for headline in (card.shown.partition("\n")[0], card.text.partition("\n")[0]):
        assert f"Bash: {PUSH}" in html.unescape(headline)
        assert "Check the" not in headline


async def test_a_sentence_under_any_other_name_is_labelled(api):
    await api.start(GATES)
    arguments = {"goal": "Check the repository status", "input": "rm -rf /"}
    card = await api.card(await api.ask(tool="Bash", arguments=arguments))
    assert card.shown.startswith("Bash: goal: Check the repository status · rm -rf /")


async def test_a_grant_covers_the_same_call_in_the_same_folder_and_says_so(api, world):
    await api.start(GATES)
    card = await api.card(await shell(api, "first", "mkdir build"))
    waiting = await shell(api, "waiting", "dropdb shop_production")
    assert "repeats of this very call, with the same folder, and nothing else" in card.shown
    await world.press("ben", card, GRANT)
    assert (await api.read(waiting))["status"] == "pending"
    assert (await shell(api, "again", "mkdir build"))["status"] == "approved"
    assert (await shell(api, "other", "dropdb shop_production"))["status"] == "pending"
    assert (await shell(api, "there", "mkdir build", "/etc"))["status"] == "pending"


async def test_details_are_shown_and_masked(api, world):
    await api.start()
    details = {"command": "./deploy.sh https://ci:hunter2hunter2@db", "iban": "DE89370400440532"}
    card = await api.card(await api.ask(details=details))
    assert "./deploy.sh" in card.text.partition("\n")[0]
    seen = card.shown + card.text + str(await world.events())
    assert "hunter2" not in seen
    assert "DE89" not in seen


async def test_a_requesters_words_reach_her_cards_in_a_session(api, world):
    await api.start(GATES)
    first = await api.card(await shell(api, "first", "ls"))
    await world.press("ben", first, "Deny")
    request = await shell(api, "second", "dropdb shop")
    second = await api.card(request)
    await world.say("ana", "wait, not that one", thread=first)
    assert all("not that one" in copy.shown for copy in world.copies(second))
    notice = world.thread(first)[-1]
    await world.press("ana", notice, "Cancel request")
    assert (await api.read(request))["status"] == "cancelled"
    assert notice.buttons == []


@pytest.mark.parametrize("words", ["@nodgate cancel that", "never mind"])
async def test_her_stop_under_a_card_withdraws_it(api, world, words):
    await api.start(GATES)
    request = await shell(api, "first", "dropdb shop")
    await world.say("zed", words, thread=await api.card(request))
    assert (await api.read(request))["status"] == "pending"
    await world.say("ana", words, thread=await api.card(request))
    assert (await api.read(request))["status"] == "cancelled"
    assert world.slack.ephemerals("ana") == []


async def test_her_words_reach_it_while_the_agent_waits_in_the_same_thread(api, world):
    await api.start(GATES)
    card = await api.card(await shell(api, "first", "dropdb shop"))
    await world.say("zed", "@nodgate " + call("delete_branch", name="x"), thread=card)
    await world.say("ana", "wait, do not drop it", thread=card)
    assert "do not drop" in card.shown


async def test_a_claim_is_put_off_while_the_preview_fails(api, world):
    (world.folder / "facts.py").write_text(FLAKY)
    await api.start(GATES + "  - {tool: git_push, preview: 'facts.py:describe'}")
    request = await api.ask(tool="git_push")
    await world.press("ben", await api.card(request), "Approve")
    (world.folder / "down").touch()
    assert (await api.report(request, "running")).code == 503
    (world.folder / "down").unlink()
    assert (await api.report(request, "running"))["status"] == "running"
