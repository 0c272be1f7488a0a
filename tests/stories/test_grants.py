"""Approval in advance."""

import pytest

from tests.support.samples import deletions
from tests.support.world import POLICY, call, id_of

GRANTING = (
    POLICY
    + """rules:
  - {tool: delete_branch, when: args.force, approvers: ULEAD}
  - {tool: [delete_branch, pay], grant: 1h}"""
)


async def grant(world):
    await world.start(GRANTING)
    card = await world.ask()
    await world.press("ben", card, "Approve for 1h in this thread")
    return card


async def again(world, card, tool="delete_branch", who="ana", **arguments):
    text = call(tool, **arguments or {"name": "next"})
    await world.say(who, f"@nodgate {text}", thread=card.thread_ts)
    return world.cards(card)[-1]


async def test_a_grant_approves_the_same_rule_in_the_thread_until_it_ends(world):
    card = await grant(world)
    assert "Done · Approved in advance by Ben" in (await again(world, card)).shown
    use = (await world.events("request.approved"))[-1]
    assert (use.by, use.details["how"]) == ("UBEN", "grant")
    assert "Approve" in (await world.ask()).buttons
    await world.advance(hours=1)
    assert "Approve" in (await again(world, card)).buttons
    assert len(world.effects) == 2


@pytest.mark.parametrize(
    "wider",
    [{"name": "x", "force": True}, {"tool": "pay", "to": "a", "amount": 1}, {"who": "ben"}],
    ids=["another rule", "another tool", "another requester"],
)
async def test_a_grant_is_never_wider_than_it_was_given(world, wider):
    assert "Approve" in (await again(world, await grant(world), **wider)).buttons
    assert len(world.effects) == 1


async def test_a_grant_lives_as_long_as_its_own_rule_is_unchanged(world):
    card = await grant(world)
    await world.restart(policy=GRANTING + "\n  - {tool: migrate, approvers: ULEAD}")
    assert "Approved in advance" in (await again(world, card)).shown
    await world.restart(policy=GRANTING.replace("grant: 1h", "grant: 2h"))
    assert "Approve" in (await again(world, card, name="third")).buttons


async def test_a_grant_is_listed_and_can_be_revoked(world):
    card = await grant(world)
    assert "No approvals" in (await world.command("zed", "grants")).shown
    assert "Only its owner" in (await world.command("zed", f"revoke {id_of(card)}")).shown
    await world.press("ben", await world.command("ben", "grants"), "Revoke")
    assert "Approve" in (await again(world, card)).buttons
    assert (await world.events("grant.revoked"))[0].by == "UBEN"


async def test_a_grant_does_not_cover_a_call_that_its_owner_could_not_approve(world):
    owners = 'def of(call):\n    return "UFIN" if call["args"]["name"] == "next" else "UBEN"\n'
    (world.folder / "owners.py").write_text(owners)
    await world.start('admins: UADA\ndefaults: {grant: 1h, approvers: {call: "owners.py:of"}}')
    card = await world.ask()
    await world.press("ben", card, "Approve for 1h in this thread")
    assert "Waiting for Fin" in (await again(world, card)).shown


async def test_a_delegates_grant_ends_with_the_absence(world):
    await world.start("admins: UADA\ndefaults: {approvers: UBEN, grant: 1h}")
    await world.command("ben", "away until Monday @zed")
    card = await world.ask()
    await world.press("zed", card, "Approve for 1h in this thread")
    await world.command("ben", "back")
    assert "Waiting for Ben" in (await again(world, card)).shown


async def test_someone_given_one_request_cannot_approve_in_advance(world):
    await world.start(GRANTING)
    card = await world.ask()
    await world.command("ada", f"reassign {id_of(card)} @zed")
    await world.press("zed", card, "Approve for 1h in this thread")
    assert "Only the rule's own approvers" in world.told("zed")
    assert world.effects == []


async def test_a_grant_covers_what_already_waits_in_its_turn(world):
    await world.start(GRANTING)
    said = await world.say("ana", f"{deletions(2)} {call('delete_branch', name='x', force=True)}")
    first, second, forced = world.cards(said)
    await world.press("ben", first, "Approve for 1h in this thread")
    assert "Approved in advance" in second.shown
    assert "Waiting for Lead" in forced.shown


async def test_revoking_cancels_what_the_grant_approved_and_has_not_started(world):
    card = await grant(world)
    await world.command("ada", "pause")
    waiting = await again(world, card)
    await world.command("ada", f"revoke {id_of(card)}")
    await world.command("ada", "resume")
    assert ("Cancelled" in waiting.shown, len(world.effects)) == (True, 1)
