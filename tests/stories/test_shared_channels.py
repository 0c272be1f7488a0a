"""Channels that people of another organisation can read."""

import asyncio
import json
import re

import pytest

from handlers.slack.audience import READ_SCOPES
from store.records.base import Place
from store.records.notes import note
from store.records.outbox import PostNote
from tests.api.kit import Api, session
from tests.support.world import POLICY, call, id_of

IBAN = "DE89370400440532013000"
PAYMENT = call("pay", to="acme", amount=98765, iban=IBAN)
SECRETS = ("acme", "98765", "98,765", IBAN, "pay", "Pay")


@pytest.fixture(autouse=True)
def joint(world):
    world.slack.add_person("eve", external=True)
    world.slack.add_channel("joint", ["ana", "ben", "zed", "eve"], shared=True)


@pytest.fixture
async def api(world):
    async with session() as http:
        yield Api(world, http)


def leaked(world, channel="CJOINT", secrets=SECRETS):
    """The secrets that were ever sent to a channel, be it in a version that was replaced."""
    sent = [
        json.dumps([one.args.get(part) for part in ("text", "blocks", "status")])
        for one in world.slack.calls
        if channel in (one.args.get("channel"), one.args.get("channel_id"))
        if one.args.get("user", "UEVE") == "UEVE"
    ]
    sent += [m.shown for m in world.slack.all_messages() if m.from_bot and m.channel == channel]
    text = re.sub(r"\b\d{10}(\.\d{6})?\b", "", " ".join(sent))  # A Unix time may hold any digits.
    return [word for word in secrets if word in text]


def cards_in(world, channel):
    return [m for m in world.slack.all_messages() if id_of(m) and m.channel == channel]


def look_ups(world):
    return [one.args["channel"] for one in world.slack.calls if one.method == "conversations.info"]


async def ask_among_outsiders(world, text=PAYMENT, policy=POLICY):
    await world.start(policy)
    return await world.say("ana", text, channel="joint")


async def test_outsiders_learn_only_that_an_approval_waits(world):
    said = await ask_among_outsiders(world)
    [card] = world.cards(said)
    assert ("An approval is waiting" in card.shown, card.buttons) == (True, ["Open details"])
    assert "98,765" in world.dm_cards("ben")[0].shown
    assert "another organisation may read" in world.dm_cards("ben")[0].shown
    await world.advance(minutes=30)
    assert f"Request {id_of(card)} had no answer in time" in world.shown(said)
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
    assert ("Denied" in card.shown, card.buttons) == (True, [])
    assert leaked(world) == []


async def test_a_reply_about_a_hidden_call_goes_to_the_requester_and_others_stay(world):
    said = await ask_among_outsiders(world)
    await world.press("ben", world.cards(said)[0], "Open details")
    await world.press("ben", world.slack.modal("ben"), "Approve")
    assert (len(world.effects), leaked(world)) == (1, [])
    assert f"Request {id_of(world.cards(said)[0])}: Approved by Ben; done." in world.shown(said)
    assert [IBAN in dm.shown for dm in world.slack.dms("ana")] == [True]
    for text in ("@nodgate reset", "@nodgate thanks"):
        await world.say("ana", text, thread=said, channel="joint")
    assert world.thread(said)[-1].shown.startswith("Heard:")


async def test_a_bundle_is_hidden_too(world):
    calls = " ".join(call("delete_branch", name=f"secret{n}") for n in range(6))
    said = await ask_among_outsiders(world, calls)
    summary = world.thread(said)[[id_of(m) for m in world.thread(said)].index(None)]
    for who, sees in (("eve", False), ("ben", True)):
        await world.press(who, summary, "Open details")
        assert ("secret5" in world.slack.modal(who).shown) is sees
    await world.advance(days=1)
    assert "6 requests: Expired" in world.shown(said)
    assert leaked(world, secrets=["secret", "delete_branch"]) == []


async def test_the_policy_can_show_it_all(world):
    said = await ask_among_outsiders(world, policy=POLICY + "  show_in_shared_channels: true")
    [card] = world.cards(said)
    assert "Approve" in card.buttons
    await world.command("ada", f"override {id_of(card)} approve month end")
    assert ("month end" in world.shown(said), "hidden" in world.shown(said)) == (True, False)


async def test_a_grant_names_no_tool(world):
    policy = POLICY + "rules: [{name: big-payments, tool: pay, grant: 1h}]"
    said = await ask_among_outsiders(world, policy=policy)
    [copy] = world.dm_cards("ben")
    await world.press("ben", copy, next(one for one in copy.buttons if "for 1h" in one))
    assert f"revoke {id_of(copy)}" in world.shown(said)
    await world.say("ana", PAYMENT, thread=said, channel="joint")
    assert (len(world.effects), leaked(world)) == (2, [])


async def test_a_requester_who_may_answer_is_pinged(world):
    policy = POLICY.replace('"@oncall"', "UANA") + "  self_approval: true"
    said = await ask_among_outsiders(world, policy=policy)
    [ping] = world.slack.pings_for("ana")
    await world.press("ana", ping.message, "Open details")
    await world.press("ana", world.slack.modal("ana"), "Approve")
    assert "Done" in world.cards(said)[0].shown


async def test_the_replies_of_later_turns_are_hidden_too(world, joint):
    await world.start()
    said = await world.say("ana", PAYMENT, channel="joint")
    await world.say("ana", "@nodgate and then confirm it", thread=said, channel="joint")
    world.model.replies += ["Done.", f"Confirmed: paid {IBAN}"]
    await world.press("ben", world.dm_cards("ben")[-1], "Approve")
    assert "Confirmed" in world.slack.dms("ana")[-1].shown
    assert leaked(world) == []


async def test_a_question_a_reason_and_the_running_tool_are_hidden(world):
    said = await ask_among_outsiders(world, call("migrate", name="ledger"))
    [copy] = world.dm_cards("ben")
    await world.say("ben", "is this for the merger?", thread=copy, channel="dm")
    assert "is this for the merger?" in world.slack.dms("ana")[-1].shown
    await world.say("ana", "it is", thread=said, channel="joint")
    assert world.thread(copy)[-1].shown == "Ana answers:\nit is"
    await world.slack.command("ada", f"/approvals override {id_of(copy)}.1 approve audit due")
    await world.until(lambda: world.effects and world.slack.status(said) == "processing")
    (world.folder / "effects.go").touch()
    await world.settle()
    assert "Ada overrode the policy and approved Request" in world.shown(said)
    assert leaked(world, secrets=["migrate", "ledger", "merger", "audit due"]) == []


async def test_a_note_hides_its_texts_unless_it_says_otherwise(world):
    replica = await world.start()
    told = note("{who} sent {count} to {where}.", who=["UANA"], count=2, where=IBAN)
    for channel in ("CJOINT", "COPS"):
        await replica.server.context.services.queue(PostNote(to=Place(channel=channel), note=told))
    await world.settle()
    assert world.slack.messages("joint")[-1].shown == "Ana sent 2 to [hidden here]."
    assert world.slack.messages("ops")[-1].shown == f"Ana sent 2 to {IBAN}."


async def test_a_request_from_the_api_is_hidden_and_can_be_decided(world, api):
    await api.start("api_tools: [deploy]" + POLICY)
    request = await api.ask(tool="pay", arguments={"iban": IBAN}, channel="CJOINT")
    await world.settle()
    await world.press("ben", cards_in(world, "CJOINT")[0], "Open details")
    await world.press("ben", world.slack.modal("ben"), "Approve")
    assert ((await api.read(request))["status"], leaked(world)) == ("approved", [])


async def test_a_run_from_the_api_shows_neither_its_prompt_nor_its_reply(world, api):
    await api.start("api_tools: [deploy]" + POLICY)
    await api.send(f"whose is {IBAN}?", channel="CJOINT")
    await world.settle()
    assert (IBAN in (await api.run())["reply"], leaked(world)) == (True, [])


async def test_a_rules_own_channel_is_judged_by_itself(world):
    await world.start(POLICY + "rules: [{tool: pay, channel: CJOINT}, {tool: '*', channel: COPS}]")
    await world.say("ana", PAYMENT)
    await world.say("ana", call("delete_branch", name="acme"), channel="joint")
    assert [card.buttons for card in cards_in(world, "CJOINT")] == [["Open details"]]
    assert ("acme" in cards_in(world, "COPS")[0].shown, leaked(world)) == (True, [])


async def test_a_channel_that_is_shared_later_gets_no_more(world):
    await world.start()
    card = await world.ask("pay", to="acme", amount=98765)
    world.slack.channels["ops"].shared = True
    world.slack.calls.clear()
    await world.advance(minutes=30)
    assert card.buttons == ["Open details"]
    assert (leaked(world, "COPS"), look_ups(world)) == ([], ["COPS"])


@pytest.mark.parametrize("label", ["Approve", "Show all"])
async def test_an_outsider_learns_nothing_by_pressing_an_earlier_card(world, label):
    replica = await world.start()
    card = await world.ask("pay", to="x" * 3000, amount=98765)
    world.slack.channels["ops"].members.append("eve")
    await world.advance(minutes=2)
    await replica.server.context.store.load()  # It learns that the clock has moved.
    await world.press("eve", card, label)
    answer = world.slack.modal("eve").shown if label == "Show all" else world.told("eve")
    assert (re.search("98,?765", answer), world.effects) == (None, [])


@pytest.mark.parametrize("fault", [{}, {"status": 429, "retry_after": 600}, {"error": "is_odd"}])
async def test_if_slack_does_not_say_a_card_is_hidden_and_still_comes(world, api, fault):
    world.slack.echo = False
    world.slack.fail("conversations.info", times=None, **fault)
    await api.start("api_tools: [deploy]" + POLICY.replace('"@oncall"', "UBEN"))
    request = await api.ask(arguments={"iban": IBAN})
    await world.press("ben", await api.card(request), "Open details")
    await world.press("ben", world.slack.modal("ben"), "Approve")
    assert ((await api.read(request))["status"], leaked(world, "COPS")) == ("approved", [])


async def test_slack_is_asked_once_for_many_cards_and_not_after_an_event(world, api):
    world.slack.echo = False
    await api.start("api_tools: [deploy]" + POLICY)
    await api.start("api_tools: [deploy]" + POLICY)
    await world.press("ben", await world.ask(), "Approve")
    assert look_ups(world) == []
    await world.advance(minutes=2)
    await world.restart()
    await asyncio.gather(*(api.ask(f"k{number}") for number in range(8)))
    await world.settle()
    assert look_ups(world) == ["COPS"]
    assert all("Approve" in card.buttons for card in api.cards()[1:])


@pytest.mark.slow
async def test_an_app_from_the_earlier_manifest_goes_by_events(world, api):
    world.slack.scopes = [one for one in world.slack.scopes if one not in READ_SCOPES]
    world.slack.add_channel("deploys", ["ben"])
    await api.start("api_tools: [deploy]" + POLICY)
    lack = "lacks the scopes channels:read, groups:read, im:read, mpim:read"
    assert (lack in world.logs, lack in (await world.cli("check"))[1]) == (True, True)
    card = await world.ask()
    await world.restart()
    await world.advance(hours=2)
    await world.press("ben", card, "Approve")
    assert "deleted old" in card.shown

    for channel in ("CDEPLOYS", "CJOINT"):
        await api.ask(channel, arguments={"iban": IBAN}, channel=channel)
    # Nothing was known of either, until Slack told of the card itself.
    await world.until(lambda: any(IBAN in one.shown for one in cards_in(world, "CDEPLOYS")))
    await world.settle()
    first = next(one for one in world.slack.calls if one.args.get("channel") == "CDEPLOYS")
    assert (IBAN in json.dumps(first.args), leaked(world), look_ups(world)) == (False, [], [])
