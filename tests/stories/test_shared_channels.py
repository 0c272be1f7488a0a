"""Channels that people of another organisation can read."""

from tests.support.world import POLICY, call, id_of


async def ask_among_outsiders(world, text, policy=POLICY):
    world.slack.add_person("eve", external=True)
    world.slack.add_channel("joint", ["ana", "ben", "zed", "eve"], shared=True)
    await world.start(policy)
    return await world.say("ana", text, channel="joint")


async def test_outsiders_learn_only_that_an_approval_waits(world):
    said = await ask_among_outsiders(world, call("pay", to="acme", amount=98765))
    [card] = world.cards(said)
    assert ("An approval is waiting" in card.shown, card.buttons) == (True, ["Open details"])
    assert "98,765" in world.dm_cards("ben")[0].shown
    assert "another organisation can read that thread" in world.dm_cards("ben")[0].shown
    await world.advance(minutes=30)
    await world.command("ada", f"escalate {id_of(card)} @cy")
    for who in ("eve", "zed"):
        await world.press(who, card, "Open details")
        assert world.slack.modal(who).shown.endswith("may answer this request can see it.")

    await world.press("ben", card, "Open details")
    details = world.slack.modal("ben")
    assert "amount: 98765" in details.shown
    await world.press("ben", details, "Deny with reason…")
    await world.submit("ben", {"Reason": "too much for acme"})
    assert ("Denied by @ben" in details.shown, details.buttons) == (True, [])
    *ours, reply = world.thread(said)
    seen = " ".join([*(m.shown + m.text for m in ours), reply.shown.splitlines()[-1]])
    assert not [word for word in ("acme", "765", "Pay") if word in seen]
    assert ("Denied" in card.shown, card.buttons) == (True, [])


async def test_a_bundle_is_hidden_too(world):
    calls = " ".join(call("delete_branch", name=f"secret{n}") for n in range(6))
    said = await ask_among_outsiders(world, calls)
    assert "secret" not in world.shown(said)
    summary = world.thread(said)[[id_of(m) for m in world.thread(said)].index(None)]
    for who, sees in (("eve", False), ("ben", True)):
        await world.press(who, summary, "Open details")
        assert ("secret5" in world.slack.modal(who).shown) is sees


async def test_the_policy_can_show_the_whole_card(world):
    policy = POLICY + "  show_in_shared_channels: true"
    said = await ask_among_outsiders(world, call("pay", to="acme", amount=5), policy)
    assert "Approve" in world.cards(said)[0].buttons


async def test_a_grant_names_no_tool_and_an_approver_is_warned_before_asking(world):
    policy = POLICY + "rules: [{name: big-payments, tool: pay, grant: 1h}]"
    said = await ask_among_outsiders(world, call("pay", to="acme", amount=5), policy)
    [copy] = world.dm_cards("ben")
    assert "People of another organisation can read" in copy.shown
    await world.press("ben", copy, "Approve for 1h in this thread")
    [told] = [m.shown for m in world.thread(said) if "approved further" in m.shown]
    assert "pay" not in told


async def test_a_requester_who_may_answer_is_pinged(world):
    policy = POLICY.replace('"@oncall"', "UANA") + "  self_approval: true"
    await ask_among_outsiders(world, call("pay", to="acme", amount=5), policy)
    assert "Approve" in world.dm_cards("ana")[0].buttons
