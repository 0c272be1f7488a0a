"""Requests that are unsigned, stale, replayed, mislabelled or malformed change nothing."""

import asyncio
import copy
import hashlib
import hmac
import json
import time
from urllib.parse import urlencode

import aiohttp
import pytest

from handlers.inbound import messages
from nodgate.sandbox.transport import Ack
from tests.support.world import id_of

FORM = "application/x-www-form-urlencoded"


async def payload_of(world, act):
    """What Slack would send for this act. The bot does not get it."""
    transport, caught = world.slack.transport, []
    deliver = transport.deliver

    async def catch(kind, payload, *_):
        caught.append(payload)
        return Ack(0)

    transport.deliver = catch
    await act
    transport.deliver = deliver
    return caught[0]


async def send(world, body, *, kind=FORM, age=0, secret=None, signed=True):
    stamp = str(int(time.time()) - age)
    body = body if isinstance(body, bytes) else body.encode()
    key = (secret or world.slack.signing_secret).encode()
    digest = hmac.new(key, f"v0:{stamp}:".encode() + body, hashlib.sha256).hexdigest()
    headers = {"Content-Type": kind}
    if signed:
        headers |= {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": f"v0={digest}"}
    url = f"{world.replicas[0].url}/slack/events"
    async with aiohttp.ClientSession() as http, http.post(url, data=body, headers=headers) as reply:
        return reply.status


def form(payload):
    return urlencode({"payload": json.dumps(payload)})


async def state(world, card):
    await world.settle()
    seen = [message.shown for message in world.slack.all_messages() if message.from_bot]
    return await world.request(card), await world.events(), seen, world.effects


async def test_only_a_fresh_request_signed_by_slack_counts(world):
    await world.start(http=True)
    card = await world.ask()
    press = form(await payload_of(world, world.slack.press("ben", card, "Approve")))
    before = await state(world, card)
    for flaw in ({"signed": False}, {"secret": "another"}, {"age": 400}, {"age": -400}):
        assert await send(world, press, **flaw) == 401
    world.faults.remove("listener.malformed")
    assert await send(world, press, age=10**400) == 400
    await send(world, press + "&ssl_check=1", signed=False)
    assert await state(world, card) == before
    assert await send(world, press) == 200
    await world.settle()
    assert len(world.effects) == 1


async def test_with_socket_mode_there_is_no_way_in_over_http(world):
    await world.start()
    assert await send(world, form({"type": "block_actions"})) == 404


async def test_a_replayed_command_or_mention_counts_once(world):
    await world.start(http=True)
    card = await world.ask()
    pause = urlencode(await payload_of(world, world.slack.command("ada", "/approvals pause")))
    mention = json.dumps(await payload_of(world, world.slack.say("ana", "@nodgate hi", "ops")))
    assert await send(world, pause) == await send(world, mention, kind="application/json") == 200
    await world.command("ada", "resume")
    before = await state(world, card)
    assert "Heard: hi" in before[2]
    assert await send(world, pause) == await send(world, mention, kind="application/json") == 200
    assert await state(world, card) == before


async def test_a_refused_press_cannot_be_replayed_once_it_would_count(world):
    await world.start(http=True)
    card = await world.ask()
    early = form(await payload_of(world, world.slack.press("zed", card, "Approve")))
    await send(world, early)
    await world.command("ada", f"escalate {id_of(card)} @zed")
    before = await state(world, card)
    await send(world, early)
    assert await state(world, card) == before


@pytest.mark.parametrize("http", [False, True])
async def test_a_value_for_another_request_changes_neither(world, http):
    world.faults.remove("listener.malformed")
    await world.start(http=http)
    harmless, other = await world.ask(name="old"), await world.ask(name="main")
    before = await state(world, other)
    await world.slack.press("ben", harmless, "Approve", value=f"{id_of(other)}:0.0")
    assert await state(world, other) == before


def spoilings(payload, *paths):
    """The payload with each of these parts missing, or of a wrong type."""
    for path in paths:
        for wrong in (..., None, 7, ["x"], {"x": 1}):
            spoilt = holder = copy.deepcopy(payload)
            *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
            for step in steps:
                holder = holder[step]
            if wrong is ...:
                del holder[last]
            else:
                holder[last] = wrong
            yield spoilt


@pytest.mark.slow
@pytest.mark.parametrize("http", [False, True])
async def test_malformed_payloads_change_nothing(world, http):
    world.faults -= {"listener.malformed", "listener.failed"}
    await world.start(http=http)
    card, box = await world.ask(), world.slack
    press = await payload_of(world, box.press("ben", card, "Approve"))
    mention = await payload_of(world, box.say("ana", "@nodgate hi", "ops"))
    command = await payload_of(world, box.command("ada", f"/approvals cancel {id_of(card)}"))
    await world.press("ben", card, "Deny with reason…")
    denial = await payload_of(world, box.submit("ben", {}))
    parts = ("type", "user", "user.id")
    buttons = ("actions", "actions.0", "actions.0.value", "actions.0.block_id")
    spoilt = {
        "interactive": [
            *spoilings(press, *parts, *buttons, "actions.0.action_id"),
            *spoilings(denial, *parts, "view", "view.private_metadata", "view.state.values"),
        ],
        "events_api": list(spoilings(mention, "event", "event.user", "event.ts", "event.channel")),
        # A form turns any value into text, so over HTTP only a missing field is malformed.
        "slash_commands": list(spoilings(command, "user_id", "channel_id"))[:: 5 if http else 1],
    }
    before = await state(world, card)
    await asyncio.gather(
        *(box.transport.deliver(kind, one) for kind, many in spoilt.items() for one in many)
    )
    junk = ["", "{", "[]", "null", "7", '{"type": 7}', "payload=%7B", "payload=7", "[" * 100_000]
    junk += ['{"a":' * 50_000, '{"envelope_id": 7, "type": "interactive", "payload": []}']
    for text in junk:
        if http:
            for kind in (FORM, "application/json"):
                assert 400 <= await send(world, text, kind=kind) < 500, text[:20]
        else:
            await box.transport.connections[0].socket.send_str(text)
    if http:
        assert await send(world, b"\xff\xfe") == 400
    assert await state(world, card) == before
    await world.press("ben", card, "Approve")
    assert len(world.effects) == 1


async def test_a_message_that_the_bot_fails_to_store_is_not_acknowledged(world, monkeypatch):
    async def bug(context, event):
        raise KeyError("a bug of ours")

    world.faults.remove("listener.failed")
    world.slack.resend_delays = (0.2,) * 100
    await world.start(http=True)
    with monkeypatch.context() as patch:
        patch.setattr(messages, "on_message", bug)
        said = await world.slack.say("ana", "@nodgate hello", "ops")
        assert not said.acked
    await world.until(lambda: "Heard: hello" in world.shown(said))
