"""The slash command and App Home."""

import re

import pytest

from tests.support.world import POLICY, call, id_of


def ids_in(shown):
    return re.findall(r"^([A-Z0-9]{6}) · ", shown, re.M)


async def test_the_list_is_private_oldest_first_and_paged(world):
    await world.start()
    said = await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(5)))
    await world.advance(minutes=5)
    more = await world.say("zed", " ".join(call("delete_branch", name=f"c{n}") for n in range(5)))
    ids = [id_of(card) for card in world.cards(said) + world.cards(more)]

    page = await world.command("ben")
    first = ids_in(page.shown)
    assert first in (ids[:5], ids[:6])  # As many as fit a message.
    assert re.search(r"@ana · 5m( \d+s)? old · deadline .* · Open the thread", page.shown)
    assert said.ts in page.links[0]
    await world.press("ben", page, "Next page")
    assert ids_in(page.shown) == ids[len(first) :]
    await world.advance(seconds=1)
    await world.press("ben", page, "Approve", nth=-1)
    assert "Approved, not run yet" in world.cards(more)[4].shown

    own = await world.command("ana", "list")
    assert (ids_in(own.shown), set(own.buttons)) == (ids[:5], {"Cancel"})
    assert "Nothing is waiting" in (await world.command("fin")).shown
    assert ids_in((await world.command("ada")).shown)[:5] == ids[:5]


async def test_a_list_still_comes_when_the_directory_is_cold(world):
    await world.start()
    card = await world.ask()
    await world.advance(minutes=3)
    assert ids_in((await world.command("ben")).shown) == [id_of(card)]


async def test_app_home(world):
    await world.start()
    first, second = await world.ask(), await world.ask("delete_branch", who="ben", name="mine")
    home = await world.home("ben")
    waiting, rest = home.shown.split("Asked by you")
    assert (ids_in(waiting), ids_in(rest)) == ([id_of(first)], [id_of(second)])
    assert "Overdue" not in home.shown
    await world.press("ben", home, "Approve")
    assert len(world.effects) == 1
    await world.home("ben")
    assert ids_in(world.slack.home("ben").shown.split("Recently decided")[1]) == [id_of(first)]
    await world.advance(minutes=30)
    overdue = (await world.home("ada")).shown.split("Overdue")[1]
    assert ids_in(overdue.split("Outcome unknown")[0]) == [id_of(second)]


async def test_show_gives_the_history_to_those_with_a_part_in_it(world):
    await world.start()
    card = await world.ask()
    await world.press("zed", card, "Approve")
    await world.advance(minutes=30)
    await world.press("ben", card, "Approve")
    shown = (await world.command("ada", f"show `{id_of(card)}`")).shown
    events = re.findall(r"UTC · (\w+)", shown.split("History")[1])
    assert events == [
        "asked",
        "refused",
        "escalated",
        "reminded",
        "approval",
        "approved",
        "running",
        "done",
    ]
    assert "History" in (await world.command("ana", f"show {id_of(card)}")).shown
    assert "no request" in (await world.command("zed", f"show {id_of(card)}")).shown


@pytest.mark.parametrize(
    "text",
    [
        "escalate {}",
        "reassign {} @zed",
        "cancel {}",
        "override {} approve because",
        "pause",
        "resume",
        "mark {} done",
    ],
)
async def test_admin_commands_are_refused_to_others_and_audited(world, text):
    await world.start()
    card = await world.ask()
    before = card.shown
    told = (await world.command("ben", text.format(id_of(card)))).shown
    assert ("admin" in told, "old" in told) == (True, False)
    assert (card.shown, world.effects) == (before, [])
    assert [event.by for event in await world.events("action.refused")] == ["UBEN"]


async def test_all_includes_what_is_approved_but_waits(world):
    await world.start()
    said = await world.say(
        "ana", f"{call('delete_branch', name='a')} {call('delete_branch', name='b')}"
    )
    await world.press("ben", world.cards(said)[0], "Approve")
    assert ids_in((await world.command("ada", "all")).shown) == [
        id_of(c) for c in world.cards(said)
    ]
    assert "Only an admin" in (await world.command("ben", "all")).shown
    assert [event.by for event in await world.events("action.refused")] == ["UBEN"]


async def test_reassign_takes_it_from_the_others(world):
    world.slack.add_person("gus", guest=True)
    await world.start()
    card = await world.ask()
    assert "would not count" in (await world.command("ada", f"reassign {id_of(card)} @ana")).shown
    assert "full member" in (await world.command("ada", f"reassign {id_of(card)} @gus")).shown
    await world.command("ada", f"reassign {id_of(card)} to @zed")
    assert "Ada reassigned" in world.shown(card)
    await world.press("ben", card, "Approve")
    assert world.effects == []
    await world.press("zed", world.dm_cards("zed")[0], "Approve")
    assert len(world.effects) == 1


@pytest.mark.parametrize("who", ["ana", "ada"])
async def test_cancel_settles_every_copy(world, who):
    await world.start()
    card = await world.ask()
    await world.command(who, f"cancel {id_of(card)}")
    assert [(f"Cancelled by @{who}" in c.shown, c.buttons) for c in world.copies(card)] == [
        (True, [])
    ] * 3
    assert "was cancelled" in world.thread(card)[-1].shown
    assert world.effects == []


async def test_an_override_needs_a_reason_and_is_announced(world):
    await world.start()
    card = await world.ask()
    await world.slack.command("ada", f"/approvals override {id_of(card)} approve")
    assert list((await world.submit("ada", {})).errors) == ["Reason"]
    await world.command("ada", f"Override {id_of(card)} APPROVE prod is down <!here> & more")
    assert "Ada overrode the policy and approved" in world.shown(card)
    assert "Reason: prod is down <!here> & more" in card.shown
    assert len(world.effects) == 1
    assert world.slack.pings_for("zed") == []


@pytest.mark.parametrize(
    "text", ["override {} approve mine", "reassign {} @zed", "escalate {} @zed"]
)
async def test_an_admin_cannot_steer_their_own_request(world, text):
    await world.start()
    card = await world.ask(who="ada")
    assert "another admin" in (await world.command("ada", text.format(id_of(card)))).shown
    assert (world.effects, world.slack.dms("zed")) == ([], [])


@pytest.mark.slow
async def test_no_gated_tool_starts_while_paused(world):
    await world.start(POLICY + "rules: [{tool: pay, action: allow}]")
    await world.command("ada", "pause")
    card, kept = await world.ask(), await world.ask("delete_branch", name="kept")
    await world.ask("pay", to="acme", amount=1)
    await world.press("ben", card, "Approve")
    await world.press("ben", kept, "Approve")
    await world.restart()
    assert "Ada has paused gated tools" in world.shown(card)
    assert "paused" in (await world.home("ana")).shown
    assert world.effects == []
    await world.command("ana", f"cancel {id_of(kept)}")
    await world.command("ada", "resume")
    assert sorted(name for name, _ in world.effects) == ["delete_branch", "pay"]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("help", "Here is what I can do"),
        ("histroy", "Did you mean history?"),
        ("cancel ABC234", "There is no request for you to cancel"),
        ("back", "not marked as away"),
    ],
)
async def test_a_wrong_command_gets_help_privately(world, text, answer):
    await world.start()
    assert answer in (await world.command("ada", text)).shown
    assert world.slack.all_messages() == []


async def test_the_command_can_have_another_name(world):
    await world.start(env={"NODGATE_COMMAND": "/gate"})
    assert "/gate show ID" in (await world.command("ana", "help")).shown


ALONE = "admins: UADA\ndefaults: {approvers: UBEN, expire: 30d, remind: never}"


async def test_the_delegate_of_someone_away_is_asked_until_they_are_back(world):
    await world.start(ALONE)
    earlier = await world.ask()
    await world.command("ben", "away until Monday @zed")
    later = await world.ask()
    assert [id_of(card) for card in world.dm_cards("zed")] == [id_of(earlier), id_of(later)]
    assert len(world.dm_cards("ben")) == 1
    await world.press("zed", earlier, "Approve")
    assert "Approved by @zed. @zed stood in for @ben." in earlier.shown
    await world.command("ben", "back")
    await world.press("zed", later, "Approve")
    assert "Waiting for Ben" in later.shown
    assert (len(world.effects), len(world.dm_cards("ben"))) == (1, 2)


async def test_an_absence_ends_by_itself(world):
    await world.start(ALONE)
    await world.command("ben", "away until tomorrow @zed")
    card = await world.ask()
    await world.advance(days=1)
    await world.press("zed", card, "Approve")
    assert (world.effects, len(world.dm_cards("ben"))) == ([], 1)


async def test_delegation_follows_a_chain_but_makes_no_loop(world):
    await world.start(ALONE)
    await world.command("ben", "away until Monday @cy")
    await world.command("cy", "away until Monday @zed")
    for delegate in ("ben", "zed"):
        assert "circle" in (await world.command("zed", f"away until Monday @{delegate}")).shown
    card = await world.ask()
    assert "Waiting for Zed" in card.shown
    await world.command("cy", "back")
    assert "Waiting for Cy" in card.shown


async def test_delegation_gives_no_self_approval(world):
    await world.start(ALONE)
    await world.command("ben", "away until Monday @ana")
    card = await world.ask()
    await world.press("ana", card, "Approve")
    assert "Waiting for Ada" in card.shown
    own = await world.ask(who="ben")
    await world.press("ana", own, "Approve")
    assert world.effects == []


async def test_delegation_gives_no_second_vote(world):
    await world.start("admins: UADA\ndefaults: {approvers: [UBEN, UCY, UFIN], quorum: 2}")
    await world.command("ben", "away until Monday @zed")
    await world.command("cy", "away until Monday @zed")
    card = await world.ask()
    for who in ("zed", "zed", "ben"):
        await world.press(who, card, "Approve")
    assert "delegate has already approved" in world.told("ben")
    assert world.effects == []
    await world.press("fin", card, "Approve")
    assert len(world.effects) == 1
