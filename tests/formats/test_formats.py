"""What a release stored opens whole in every later one, and its cards keep working."""

import json

import pytest

from store.errors import NewerFormatError
from store.records.base import FORMAT
from tests.api.kit import Api, session
from tests.formats import dumps
from tests.formats.record import KEY, POLICY, QUIET, WITH_QUIET
from tests.support.world import id_of

pytestmark = pytest.mark.slow


def card_with(world, text):
    return next(
        m for m in world.slack.all_messages() if id_of(m) and text in m.shown and m.thread_ts
    )


@pytest.mark.parametrize(
    "dump", sorted(dumps.FOLDER.glob("format-*.json")), ids=lambda path: path.stem
)
async def test_a_dump_opens_and_resumes(world, redis_server, dump):
    has_quiet = dump.stem not in ("format-1", "format-2")
    with redis_server.client() as redis:
        await dumps.restore(world, redis, dump)
    async with session() as http:
        api = Api(world, http)
        await api.start(WITH_QUIET if has_quiet else POLICY, env={"NODGATE_SIGNING_KEY": KEY})
        await world.settle()
        assert "Outcome unknown" in card_with(world, "migrate").shown
        assert "Heard: unsent" in [message.shown for message in world.slack.all_messages()]

        plain = card_with(world, '"plain"')
        await world.press("zed", plain, "Approve")
        assert "@zed stood in for @cy" in plain.shown
        assert world.thread(plain)[-1].shown == "Heard: held"
        await world.press("fin", card_with(world, '"edited"'), "Approve")
        bundle = world.thread(card_with(world, '"b0"'))
        summary = next(message for message in bundle if "Approve all" in message.buttons)
        await world.press("ben", summary, "Approve all")
        granted = card_with(world, '"granted"')
        await world.say("ana", '!delete_branch {"name": "more"}', thread=granted.thread_ts)
        await world.press("ben", card_with(world, '"run"'), "Approve")
        assert (await api.call("GET", "/v1/runs/run"))["reply"] == "Results: deleted run"
        release = await api.ask("release")
        await world.press("ben", await api.card(release), "Approve")
        assert (release.code, (await api.read(release))["status"]) == (200, "approved")
        if has_quiet:
            quiet = await api.ask("quiet", **QUIET, claimant="another")
            assert (quiet.code, quiet["status"], quiet["claimed"]) == (200, "done", False)

    ran = sorted(arguments.get("name") or arguments["to"] for _, arguments in world.effects)
    assert ran == ["b1", "b2", "b3", "b4", "b5", "edited", "more", "plain", "run"]
    paid = {"to": "edited", "amount": 7, "currency": "USD", "iban": "DE89370400440532013000"}
    assert ("pay", paid) in world.effects
    assert "History" in (await world.command("ana", f"show {id_of(granted)}")).shown
    assert len(await world.events("request.opened")) == 14
    await world.advance(days=3)
    assert "Expired" in card_with(world, '"silent"').shown
    assert await world.parked() == []


async def test_a_newer_format_stops_the_start(world):
    await world.store.call("SET", "format", FORMAT + 1)
    with pytest.raises(NewerFormatError, match="upgrade nodgate"):
        await world.start()
    assert await world.store.call("GET", "format") == str(FORMAT + 1)


async def test_a_newer_record_is_left_untouched(world):
    await world.start()
    card = await world.ask()
    key = f"request:{id_of(card)}"
    await world.store.call("HSET", key, "format", FORMAT + 1)
    before = await world.store.call("HGETALL", key)
    await world.slack.press("ben", card, "Approve")
    assert "Try again" in (await world.until(lambda: world.slack.ephemerals("ben")))[-1].shown
    assert (await world.store.call("HGETALL", key), world.effects) == (before, [])


async def test_actions_that_format_1_had_queued_are_judged(world):
    await world.start()
    card = await world.ask()
    await world.kill()
    queued = {
        "work:action::UCY": {"verb": "away", "by": "UCY", "until": "Monday", "whom": "UZED"},
        f"work:action:{id_of(card)}:UBEN": {
            "verb": "deny",
            "by": "UBEN",
            "subject": id_of(card),
            "seen": "0.0",
            "reason": "not now",
        },
    }
    for lane, fields in queued.items():
        await world.store.call("RPUSH", f"lane:{lane}", f"1 action {json.dumps(fields)}")
        await world.store.call("ZADD", "due:work", 0, lane)
    await world.restart()
    await world.settle()
    assert "Denied by @ben. Reason: not now" in card.shown
    assert [event.details["delegate"] for event in await world.events("person.away")] == ["UZED"]
