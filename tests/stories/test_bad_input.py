"""Odd arguments, hostile text, and more than the bot will take."""

import pytest

from bot.limits import HELD_MESSAGES
from tests.support.models import call as model_call
from tests.support.world import call

HOSTILE = "``` <!channel> @everyone <@UZED> <!subteam^SFINANCE> <https://x|click> *bold* &amp; ```"


async def test_markup_in_an_argument_or_a_reply_stays_text(world):
    await world.start()
    reply = HOSTILE.replace("```", "").replace("*bold* &amp;", "").strip()
    world.model.replies += [model_call("delete_branch", name=HOSTILE), reply]
    said = await world.say("ana", "go")
    [card] = world.cards(said)
    await world.press("ben", card, "Approve")
    assert f'name: "{HOSTILE}"' in card.shown
    assert f"deleted {HOSTILE}" in card.shown
    harmless = "<!channel> @everyone @Zed <!subteam^SFINANCE> click (https://x)"
    assert world.thread(said)[-1].shown.splitlines()[0] == harmless
    assert {ping.person for ping in world.slack.pings} == {"ana", "ben", "cy"}
    links = [link for message in world.slack.all_messages() for link in message.links]
    assert all(link.startswith((world.slack.url, "https://x")) for link in links)


async def test_an_argument_cannot_hide_or_forge_another(world):
    await world.start()
    card = await world.ask("delete_branch", name="old\u202e\nforce: false", force=True)
    assert "name: \n  │ old\\u202e\n  │ force: false\nforce: true" in card.shown


@pytest.mark.parametrize("letter", ["x", "語"])
async def test_a_long_argument_is_cut_and_whole_one_press_away(world, letter):
    await world.start()
    name = letter * (50_000 // len(letter.encode())) + "END"
    world.model.replies += [model_call("delete_branch", name=name, force=True), "ok"]
    [card] = world.cards(await world.say("ana", "go"))
    assert "(cut)\nforce: true" in card.shown
    await world.press("ben", card, "Show all")
    assert name in world.slack.modal("ben").shown.replace("\n", "")
    await world.press("ben", card, "Approve")
    await world.submit("ben", {})
    assert world.effects == [("delete_branch", {"name": name, "force": True})]


async def test_the_longest_argument_is_paged(world):
    await world.start()
    world.model.replies.append(model_call("delete_branch", name="x" * 250_000 + "END"))
    [card] = world.cards(await world.say("ana", "go"))
    await world.press("ben", card, "Show all")
    first = world.slack.modal("ben").shown
    await world.press("ben", world.slack.modal("ben"), "Next page")
    second = world.slack.modal("ben").shown
    assert (first + second).count("x") >= 250_000
    assert "END" in second


async def test_the_card_shows_what_will_really_run(world):
    await world.start()
    card = await world.ask("pay", to="acme", amount="1e4", dry_run=True)
    assert 'amount: 10000.0\ncurrency: "USD"' in card.shown
    assert "dry_run" not in card.shown.split("\npay\n")[1]
    await world.press("ben", card, "Approve")
    assert world.effects == [
        ("pay", {"to": "acme", "amount": 10000, "currency": "USD", "iban": ""})
    ]


@pytest.mark.parametrize(
    ("tool", "raw"),
    [
        ("pay", '{"to": "a", "amount": "NaN"}'),
        ("pay", '{"to": "a", "amou'),
        ("pay", '{"to": "a"}'),
        ("pay", '{"to": "\\ud800", "amount": 1}'),
        ("pay", '{"amount": 1, "to": "' + "x" * 300_000 + '"}'),
        ("pay", '{"amount": 1, "to": ' + "[" * 5000 + "]" * 5000 + "}"),
    ],
    ids=["NaN", "cut off", "incomplete", "surrogate", "huge", "deep"],
)
async def test_an_invalid_call_goes_back_to_the_model_and_troubles_nobody(world, tool, raw):
    await world.start()
    world.model.replies.append(model_call(tool, raw))
    said = await world.say("ana", "go")
    assert world.thread(said)[-1].shown.startswith("Results: ")
    assert (world.cards(said), world.slack.pings, world.effects) == ([], [], [])


async def test_too_many_messages_in_a_minute(world):
    await world.start(turns_per_minute=2)
    await world.advance(seconds=60 - world.store.clock().second)
    answers = [world.shown(await world.say("ana", "hi")) for _ in range(3)]
    assert answers == ["Heard: hi", "Heard: hi", ""]
    assert "more than 2 messages in a minute" in world.told("ana")
    assert world.shown(await world.say("ben", "hi")) == "Heard: hi"
    await world.advance(minutes=1)
    assert world.shown(await world.say("ana", "hi")) == "Heard: hi"


async def test_too_many_open_requests(world):
    await world.start(open_requests=1)
    card = await world.ask()
    assert world.thread(await world.say("ana", "more")) == []
    assert "which is the limit" in world.told("ana")
    await world.press("ben", card, "Deny")
    assert world.shown(await world.say("ana", "more")) == "Heard: more"


@pytest.mark.slow
async def test_too_many_held_messages(world):
    await world.start()
    card = await world.ask()
    for number in range(HELD_MESSAGES + 1):
        await world.say("ana", f"m{number}", thread=card.thread_ts)
    assert "already waiting in this thread" in world.told("ana")
    await world.press("ben", card, "Deny")
    heard = [line for line in world.shown(card).splitlines() if line.startswith("Heard")]
    assert heard == [f"Heard: m{number}" for number in range(HELD_MESSAGES)]


@pytest.mark.slow
async def test_too_many_calls_in_a_turn(world):
    await world.start()
    said = await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(101)))
    assert len(world.cards(said)) == 100
    summary = next(message for message in world.thread(said) if "Deny all" in message.buttons)
    await world.press("ben", summary, "Deny all")
    assert "100 requests: Denied by Ben; not run." in world.shown(said)
    assert "at most 100 calls" in world.shown(said)
