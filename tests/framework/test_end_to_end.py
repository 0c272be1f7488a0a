"""Every kind of request, through the whole bot: it pauses in one process and resumes in another.

The model refuses malformed history, so each reply that arrives also vouches for the history.
"""

import base64
import json
import pickle
import signal

import pytest

from store.change import Change
from store.records.threads import Session
from tests.framework import cast
from tests.framework.test_workflows import Marker
from tests.support.world import call

PAY = call("pay", amount=5)


async def start(world, name):
    """A process of its own, which `move` will kill."""
    await world.start(agent=f"tests/framework/cast.py:{name}")


async def move(world, name, build=None):
    """Kill the bot, and go on in this process."""
    agent = build or getattr(cast, name)
    await world.restart(agent=agent, env={"NODGATE_AGENT": f"cast.py:{name}"})


async def card_for(world, text, thread=None):
    said = await world.say("ana", text, thread=thread)
    return world.cards(said)[-1]


async def assert_usable(world, card):
    await world.say("ana", "hello", thread=card.thread_ts)
    assert world.thread(card)[-1].shown == "Heard: hello"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["with_provider", "streaming", "flow", "nested_flow"])
async def test_approved_call_runs_once(world, effects, name):
    await start(world, name)
    card = await card_for(world, PAY)
    assert 'amount: 5\ncurrency: "USD"' in card.shown
    await move(world, name)
    await world.press("ben", card, "Approve")
    assert effects() == ["paid 5"]
    assert "Done · Approved by @ben.\npaid 5" in card.shown
    assert world.thread(card)[-1].shown.splitlines()[0] == "Results: paid 5"
    await assert_usable(world, card)


@pytest.mark.slow
async def test_tool_removed_by_a_deploy_is_shown_as_not_run(world, effects):
    await start(world, "plain")
    card = await card_for(world, PAY)
    await move(world, "toolless")
    await world.press("ben", card, "Approve")
    assert effects() == []
    assert "Not run" in card.shown
    assert "no longer has a tool named pay" in card.shown
    assert "no longer has a tool named pay" in world.thread(card)[-1].shown
    await assert_usable(world, card)


async def rewrite_state(world, card, change):
    session = await world.store.get(Session, f"{card.channel}:{card.thread_ts}")
    saved = json.loads(session.state)
    change(saved)
    commit = Change()
    commit.save(session.evolve(state=json.dumps(saved)))
    await world.store.commit(commit)


async def test_approval_that_cannot_be_bound_is_shown_as_not_run(world, effects):
    await start(world, "plain")
    card = await card_for(world, PAY)
    await move(world, "plain")
    await rewrite_state(world, card, lambda saved: saved["session"]["state"].pop("tool_approval"))
    await world.press("ben", card, "Approve")
    assert effects() == []
    assert "Not run" in card.shown
    assert "no longer holds this request" in card.shown
    await assert_usable(world, card)


@pytest.mark.slow
async def test_requests_that_come_one_at_a_time_all_end_truly(world, effects):
    await start(world, "one_at_a_time")
    first = await card_for(world, " ".join(call("pay", amount=n) for n in (10, 1, 20, 30)))
    await world.press("ben", first, "Approve")
    await world.press("ben", world.cards(first)[1], "Deny")
    assert effects() == []
    await move(world, "one_at_a_time")
    await world.press("cy", world.cards(first)[2], "Approve")
    assert sorted(effects()) == ["paid 1", "paid 10", "paid 30"]
    statuses = [(await world.request(card)).status for card in world.cards(first)]
    assert statuses == ["done", "denied", "done"]
    assert "paid 10 | paid 1 | An approver denied" in world.thread(first)[-1].shown


async def test_violation_is_shown_and_answered_once_though_the_frameworks_hour_is_over(
    world, effects
):
    await start(world, "secured")
    said = await world.say("ana", call("fetch"))
    card = await card_for(world, call("send", text="it"), thread=said.ts)
    assert "Warning: Policy violation (untrusted_context)" in card.shown
    await move(world, "secured", cast.secured_and_forgetful)
    await world.press("ben", card, "Approve")
    assert effects() == ["two hours passed", "sent it"]
    assert world.cards(card) == [card]
    assert "Done" in card.shown
    await assert_usable(world, card)


@pytest.mark.slow
async def test_violation_that_the_approver_did_not_see_is_asked_afresh(world, effects):
    await start(world, "secured")
    said = await world.say("ana", call("fetch"))
    first = await card_for(world, PAY, thread=said.ts)
    await world.press("ben", first, "Approve")
    assert (effects(), "Not run" in first.shown) == ([], True)
    await move(world, "secured")
    second = world.cards(first)[1]
    assert "Policy violation" in second.shown
    await world.press("ben", second, "Approve")
    assert (effects(), "Done" in second.shown) == (["paid 5"], True)


async def test_block_is_reported_in_the_thread(world, effects):
    await start(world, "blocking")
    said = await world.say("ana", call("fetch"))
    await move(world, "blocking")
    await world.say("ana", call("send", text="it"), thread=said.ts)
    assert effects() == []
    assert "security policy blocked send" in world.shown(said)
    await assert_usable(world, world.thread(said)[0])


async def test_sub_agent_approves_by_its_own_rule_and_otherwise_fails_closed(world, effects):
    await start(world, "delegating")
    card = await card_for(world, call("boss", task=PAY))
    await move(world, "delegating")
    await world.press("ben", card, "Approve")
    assert (effects(), "Done" in card.shown) == (["paid 5"], True)
    said = await world.say("ana", call("clerk", task=call("pay", amount=50)))
    assert effects() == ["paid 5"]
    assert "wanted to run pay, which needs approval" in world.shown(said)
    assert "use a Workflow" in world.shown(said)


async def test_skill_script_runs_after_approval(world, effects, tmp_path, monkeypatch):
    skill = tmp_path / "skills" / "stamp"
    (skill / "scripts").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: stamp\ndescription: Stamps.\n---\nRun it.\n")
    (skill / "scripts" / "stamp.py").write_text(
        "import os, sys\nprint(*sys.argv[1:], file=open(os.environ['CAST_EFFECTS'], 'a'))\n"
        "print('stamped')"
    )
    monkeypatch.setenv("CAST_SKILLS", str(skill.parent))
    await start(world, "skilled")
    arguments = {"skill_name": "stamp", "script_name": "scripts/stamp.py", "args": ["form", "7"]}
    card = await card_for(world, call("run_skill_script", **arguments))
    await move(world, "skilled")
    assert effects() == []
    await world.press("ben", card, "Approve")
    assert effects() == ["form 7"]
    assert "Done · Approved by @ben.\nstamped" in card.shown
    await assert_usable(world, card)


async def test_declared_call_is_a_question_with_a_form(world, effects):
    await start(world, "curious")
    said = await world.say("ana", f"{call('ask_user', question='Which day?')} {PAY}")
    question, approval = world.cards(said)
    assert "Which day?" in question.shown
    await move(world, "curious")
    await world.press("ana", question, "Answer")
    await world.submit("ana", {"answer": "Friday"})
    await world.press("ben", approval, "Approve")
    assert effects() == ["paid 5"]
    assert world.thread(said)[-1].shown.splitlines()[0] == "Results: Friday | paid 5"
    await assert_usable(world, question)


async def test_consent_link_is_private_and_other_requests_are_reported(world):
    await start(world, "consenting")
    card = await card_for(world, "calendar")
    await move(world, "consenting")
    await world.press("ben", card, "Sign in")
    assert "only-yours" not in repr(
        [(each.text, each.blocks) for each in world.slack.all_messages()]
    )
    assert world.slack.modal("ben") is None or "only-yours" not in repr(
        world.slack.modal("ben").content
    )
    await world.press("ana", card, "Sign in")
    assert cast.LINK in repr(world.slack.modal("ana").content)
    await world.press("ana", card, "Continue")
    assert "has signed in" in world.thread(card)[-1].shown
    await world.say("ana", "dance", thread=card.thread_ts)
    assert "cannot give: interpretive_dance" in world.shown(card)
    await assert_usable(world, card)


async def test_only_the_requester_can_consent_even_when_away(world):
    await start(world, "consenting")
    await world.command("ana", "away until tomorrow @zed")
    card = await card_for(world, "calendar")
    assert world.dm_cards("zed") == []
    for who in ("zed", "ada"):
        await world.press(who, card, "Continue")
        assert "Continue" in card.buttons
    await world.press("ana", card, "Continue")
    assert "has signed in" in world.thread(card)[-1].shown


@pytest.mark.slow
async def test_history_kept_by_the_provider_resumes_and_then_expires(world, effects, openai):
    await start(world, "stored")
    card = await card_for(world, PAY)
    await move(world, "stored")
    await world.press("ben", card, "Approve")
    assert (effects(), world.thread(card)[-1].shown.splitlines()[0]) == (
        ["paid 5"],
        "Results: paid 5",
    )
    openai.stored.clear()
    await world.say("ana", "hello", thread=card.thread_ts)
    assert "Heard: hello" in world.shown(card)
    assert "no longer has this conversation. This thread starts over" in world.shown(card)
    assert openai.refused == []


@pytest.mark.slow
async def test_example_workflow_asks_a_question_and_then_for_approval(world, openai):
    await world.start(agent="examples/workflow.py:build")
    question = await card_for(world, "the office is closed")
    assert "Heard: the office is closed" in question.shown
    await world.restart()
    await world.press("ana", question, "Answer")
    publish = call("publish", audience="staff", text="Closed today.")
    await world.submit("ana", {"audience": "staff", "changes": publish})
    card = world.cards(question)[1]
    assert not list(world.folder.glob("announcements-*"))
    await world.press("ben", card, "Approve")
    assert (world.folder / "announcements-staff.md").read_text() == "Closed today.\n"
    assert world.thread(card)[-1].shown.splitlines()[0] == "Results: Published to staff."


@pytest.mark.slow
async def test_crash_where_the_journal_cannot_reach_is_unknown_and_not_a_second_run(world, effects):
    await start(world, "shop")
    card = await card_for(world, "crash")
    await world.press("ana", card, "Answer")
    await world.slack.submit("ana", {"answer": "2"})
    assert await world.replicas[0].process.wait() == -signal.SIGKILL
    await world.restart()
    await world.advance(minutes=1)
    assert effects() == ["ordered 2 crash"]
    assert "Outcome unknown" in card.shown
    assert "a new message starts another" in world.shown(card)


async def test_tampered_checkpoint_is_refused_before_it_is_unpickled(world, effects):
    await start(world, "flow")
    card = await card_for(world, PAY)
    await move(world, "flow")
    forged = base64.b64encode(pickle.dumps(Marker())).decode()
    await rewrite_state(world, card, lambda saved: saved.update(checkpoint=forged))
    await world.press("ben", card, "Approve")
    assert effects() == []
    assert "Not run" in card.shown
    assert "does not match its signature" in card.shown
    await assert_usable(world, card)
