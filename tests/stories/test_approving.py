"""The main job: ask, decide on a card, and resume the same session."""

import asyncio
from datetime import timedelta

import pytest

from store.records.threads import Session, Thread
from tests.support.models import call as model_call
from tests.support.world import POLICY, call, id_of

DELETED = [("delete_branch", {"name": "old", "force": False})]


@pytest.mark.parametrize("http", [False, True], ids=["socket", "http"])
async def test_a_yes_runs_the_tool_and_the_reply_lands_in_the_thread(world, http):
    await world.start(http=http)
    card = await world.ask("delete_branch", name="old")
    assert card.shown.startswith("Delete branch: old\n@ana asked")
    assert 'name: "old"\nforce: false' in card.shown
    assert "Waiting for Ben and Cy" in card.shown
    assert card.buttons == ["Approve", "Deny", "Deny with reason…"]
    assert world.effects == []

    await world.press("ben", card, "Approve")

    assert world.effects == DELETED
    assert "Done · Approved by @ben.\ndeleted old" in card.shown
    assert world.thread(card)[-1].shown.startswith("Results: deleted old\n")


async def test_the_session_is_in_redis_under_the_thread_id(world):
    await world.start()
    card = await world.ask()
    id = f"COPS:{card.thread_ts}"
    assert (await world.store.get(Thread, id)).status == "suspended"
    assert "delete_branch" in (await world.store.get(Session, id)).state


@pytest.mark.slow
async def test_a_press_days_after_kill_9_runs_once(world):
    await world.start(
        "admins: [UBEN]\ndefaults: {expire: 9d}", agent="tests/support/agent.py:build"
    )
    card = await world.ask()
    await world.restart()
    await world.advance(days=5)
    await world.press("ben", card, "Approve")
    assert world.effects == DELETED
    assert "Results: deleted old" in world.shown(card)


async def test_two_approvers_press_at_once_on_two_replicas(world):
    await world.start()
    await world.start()
    for round in range(5):
        card = await world.ask("delete_branch", name=f"b{round}")
        drawn = card.snapshot()
        await asyncio.gather(
            world.press("ben", drawn, "Approve", via=0), world.press("cy", drawn, "Approve", via=1)
        )
        it = f"“Delete branch: b{round}” ({id_of(card)})"
        winner, loser = ("ben", "cy") if "by @ben" in card.shown else ("cy", "ben")
        assert world.told(loser) == f"{it} was already approved by @{winner}."
    assert [arguments["name"] for _, arguments in world.effects] == ["b0", "b1", "b2", "b3", "b4"]


@pytest.mark.parametrize(
    ("who", "why"),
    [("ana", "someone else must decide"), ("zed", "not among those"), ("ada", "As an admin")],
)
@pytest.mark.parametrize("label", ["Approve", "Deny"])
async def test_a_press_by_the_wrong_person_does_not_count(world, who, why, label):
    world.slack.groups["oncall"].members.append("ana")
    await world.start()
    card = await world.ask()
    await world.press(who, card, label)
    assert why in world.told(who)
    assert "Approve" in card.buttons
    assert world.effects == []
    [refusal] = await world.events("action.refused")
    assert (refusal.by, refusal.request) == (f"U{who.upper()}", id_of(card))


async def test_someone_who_left_the_group_cannot_answer(world):
    await world.start()
    card = await world.ask()
    world.slack.groups["oncall"].members.remove("ben")
    await world.advance(minutes=3)
    await world.press("ben", card, "Approve")
    assert "not among those" in world.told("ben")
    assert world.effects == []


@pytest.mark.parametrize("name", ["UBEN", "SONCALL", '"@OnCall"', "ben@example.com"])
async def test_approvers_can_be_named_in_four_ways(world, name):
    await world.start(f"admins: [UADA]\ndefaults:\n  approvers: {name}")
    await world.ask()
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    assert world.effects == DELETED


async def test_a_lone_user_is_told_of_self_approval(world):
    await world.start("admins: [UANA]")
    assert "self_approval: true" in world.shown(await world.ask())
    await world.restart(policy="admins: [UANA]\ndefaults: {self_approval: true}")
    await world.press("ana", await world.ask(), "Approve")
    assert world.effects == DELETED


async def test_a_denial_runs_nothing_and_its_reason_reaches_the_model(world):
    await world.start()
    card = await world.ask()
    await world.press("ben", card, "Deny with reason…")
    await world.submit("ben", {"Reason": "still in use"})
    assert world.effects == []
    assert "Denied by @ben. Reason: still in use" in card.shown
    assert (
        "denied this call, so it did not run. Reason: still in use" in world.thread(card)[-1].shown
    )


async def test_three_calls_decided_in_any_order_across_a_restart(world):
    await world.start()
    said = await world.say("ana", " ".join(call("delete_branch", name=name) for name in "abc"))
    first, second, third = world.cards(said)
    await world.press("ben", third, "Approve")
    assert "Approved, not run yet" in third.shown
    assert "Approve" in first.buttons
    assert "Approve" in second.buttons
    await world.restart()
    await world.press("cy", second, "Deny")
    assert world.effects == []
    await world.press("ben", first, "Approve")
    assert sorted(arguments["name"] for _, arguments in world.effects) == ["a", "c"]
    results = world.thread(said)[-1].shown.splitlines()[0].removeprefix("Results: ").split(" | ")
    assert sorted(results) == [
        "An approver denied this call, so it did not run.",
        "deleted a",
        "deleted c",
    ]


async def test_a_search_and_a_delete_make_one_card(world):
    await world.start()
    said = await world.say(
        "ana", f"{call('search', query='q')} {call('delete_branch', name='old')}"
    )
    [card] = world.cards(said)
    await world.press("ben", card, "Approve")
    assert sorted(name for name, _ in world.effects) == ["delete_branch", "search"]


async def test_everyone_asked_is_pinged_once_and_a_dm_copy_settles_them_all(world):
    await world.start(POLICY.replace('["@oncall"]', "[UBEN, ULEAD]").replace("[ULEAD]}", "[UCY]}"))
    card = await world.ask()
    assert [len(world.slack.pings_for(who)) for who in ("ben", "lead", "cy", "ada")] == [1, 1, 0, 0]
    await world.press("lead", world.dm_cards("lead")[0], "Approve")
    assert [copy.buttons for copy in world.copies(card)] == [[], [], []]
    assert all("Done · Approved by @lead" in copy.shown for copy in world.copies(card))


@pytest.mark.slow
async def test_a_quick_tool_costs_one_post_and_one_update_for_each_copy(world, monkeypatch):
    monkeypatch.setattr("bot.requests.steps.UPDATE_DELAY", timedelta(seconds=1))
    await world.start()
    card = await world.ask()
    before = len(world.slack.calls)
    await world.press("ben", card, "Approve")
    methods = [made.method for made in world.slack.calls[before:]]
    assert methods.count("chat.postMessage") == 1
    assert methods.count("chat.update") + methods.count("response_url") == 3


async def test_approved_is_not_done_while_the_tool_runs(world):
    await world.start()
    card = await world.ask("migrate", name="db")
    await world.slack.press("ben", card, "Approve")
    await world.until(lambda: "Running · Approved by @ben" in card.shown)
    assert card.buttons == []
    (world.folder / "effects.go").touch()
    await world.until(lambda: "Done" in card.shown)


async def test_the_outcome_comes_from_the_tool_and_not_from_the_model(world):
    await world.start()
    world.model.replies += [model_call("explode", detail="disk"), "All done, it went well!"]
    said = await world.say("ana", "go")
    [card] = world.cards(said)
    await world.press("ben", card, "Approve")
    assert "Failed" in card.shown
    assert "boom: disk" in card.shown
    assert "raised an error" in world.thread(said)[1].shown
    await world.say("ana", "still there?", thread=said)
    assert world.thread(said)[-1].shown == "Heard: still there?"


async def test_a_model_error_after_the_tool_does_not_run_it_again(world):
    await world.start()
    card = await world.ask()
    world.model.replies += [RuntimeError("500"), RuntimeError("500")]
    await world.press("ben", card, "Approve")
    assert world.effects == DELETED
    assert world.thread(card)[-1].shown.startswith("Results: deleted old\n")


async def test_when_the_model_stays_down_the_history_still_shows_what_ran(world):
    await world.start()
    card = await world.ask()
    world.model.replies += [RuntimeError("500 overloaded")] * 4
    await world.press("ben", card, "Approve")
    assert "Done" in card.shown
    assert "could not finish. RuntimeError: 500 overloaded" in world.thread(card)[-1].shown
    await world.say("ana", "and now?", thread=card.thread_ts)
    assert world.effects == DELETED
    assert "deleted old" in [c.result for m in world.model.seen[-1] for c in m.contents]


async def test_a_doubled_press_and_a_doubled_event_count_once(world):
    await world.start()
    said = await world.say("ana", call("delete_branch", name="old"), copies=2)
    [card] = world.cards(said)
    await world.press("ben", card, "Approve", copies=2)
    assert world.effects == DELETED
    assert len(world.thread(said)) == 2


KEEPS_A_FUNCTION = """
from agent_framework import Agent, tool

from tests.support.agent import effect
from tests.support.models import ScriptedModel


@tool(approval_mode="always_require")
def pay(amount: int):
    effect("pay", amount=amount)


ACTIONS = {"pay": pay.func}


@tool
def batch(action: str, amount: int):
    return ACTIONS[action](amount)


agent = Agent(ScriptedModel(), name="a", tools=[pay, batch])
"""


@pytest.mark.slow
async def test_a_function_that_its_module_took_at_import_runs_only_for_a_yes(world):
    (world.folder / "kept.py").write_text(KEEPS_A_FUNCTION)
    # With this variable the bot gets an interpreter of its own, in which nothing is locked yet.
    await world.start(agent=f"{world.folder}/kept.py:agent", env={"PYTHONUTF8": "1"})
    said = await world.say("ana", call("batch", action="pay", amount=5000))
    assert "pay was not run" in world.shown(said)
    await world.press("ben", await world.ask("pay", amount=5), "Approve")
    assert world.effects == [("pay", {"amount": 5})]
