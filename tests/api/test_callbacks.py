"""Callbacks, checked with the Standard Webhooks library."""

import asyncio
import base64
import time
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.api.kit import OPENAPI, SECRET, conforms

NEW_SECRET = "whsec_" + base64.b64encode(b"another secret of thirty-two b..").decode()
FROZEN = "admins: [UADA]\nrules: [{tool: deploy, action: deny}]\napi_tools: [deploy]"


async def test_a_decision_is_signed_and_retried_but_never_redirected(api, world, receiver):
    await api.start(env=receiver.env)
    receiver.statuses = [500, 307, 302]
    await api.approved(caller="other")
    request = await api.approved(arguments={"password": "hunter2hunter2"})
    assert [path for path, _, _ in receiver.calls] == ["/hook"] * 4
    assert len({headers["webhook-id"] for _, headers, _ in receiver.calls}) == 1
    _, headers, body = receiver.calls[-1]
    event = Webhook(SECRET).verify(body, headers)
    conforms(event, OPENAPI["webhooks"][event["type"]]["post"]["requestBody"])
    assert event["data"] == (await api.read(request)).body | {"names": {}}
    assert b"hunter2" not in body
    with pytest.raises(WebhookVerificationError):
        Webhook(NEW_SECRET).verify(body, headers)


async def test_a_run_calls_back_and_two_secrets_both_sign(api, receiver):
    both = {"NODGATE_CALLBACK_SECRETS": f"ci:{SECRET},ci:{NEW_SECRET}"}
    await api.start(env=receiver.env | both)
    await api.send("hello")
    await receiver.got(1)
    _, headers, body = receiver.calls[0]
    for secret in (SECRET, NEW_SECRET):
        event = Webhook(secret).verify(body, headers)
        assert (event["type"], event["data"]["reply"]) == ("run.finished", "Heard: hello")
    conforms(event, OPENAPI["webhooks"]["run.finished"]["post"]["requestBody"])


async def test_an_approval_is_not_passed_on_during_a_pause(api, world, receiver):
    await api.start(env=receiver.env)
    await world.command("ada", "pause")
    await api.ask("allowed", arguments={"env": "staging"})
    await api.ask("denied", arguments={"env": "moon"})
    await world.until(lambda: len(api.cards()) == 2)
    assert [event["data"]["status"] for event in await receiver.got(1)] == ["denied"]
    await world.restart()
    await world.command("ada", "resume")
    assert [e["data"]["status"] for e in await receiver.got(2)].count("approved") == 1


async def test_an_approval_that_a_new_rule_denies_is_not_passed_on(api, world, receiver):
    await api.start(env=receiver.env)
    await world.command("ada", "pause")
    await api.ask(arguments={"env": "staging"})
    await api.card()
    await world.restart(policy=FROZEN)
    await world.slack.command("ada", "/approvals resume", channel="dm")
    assert [event["data"]["status"] for event in await receiver.got(1)] == ["not_run"]


async def test_nor_is_it_listed_as_approved(api, world):
    await api.start()
    await api.approved()
    await world.restart(policy=FROZEN)
    [listed] = (await api.call("GET", "/v1/requests"))["requests"]
    await world.settle()
    assert (listed["status"], "Never claimed" in (await api.card()).shown) == ("not_run", True)


async def test_a_replica_that_is_behind_takes_no_approval_away(api, world):
    new = "admins: UBEN\napi_tools: [deploy]\nrules: [{tool: deploy}, {tool: '*', action: deny}]"
    (old := world.folder / "old.yaml").write_text(new.replace("deploy", "build"))
    await api.start(new, env={"NODGATE_POLICY": str(old)})
    await api.start(new)
    request = await api.ask()
    await world.press("ben", await api.card(request), "Approve", via=0)
    assert (await api.read(request, replica=0))["status"] == "approved"
    await world.replicas.pop().kill()  # The deploy is rolled back.
    assert (await api.read(request))["status"] == "not_run"


async def test_a_receiver_that_hangs_holds_up_no_card(api, world, receiver):
    await api.start(env=receiver.env)
    receiver.hold = asyncio.Event()
    for key in range(8):
        await api.ask(str(key), arguments={"env": "moon"})
    await receiver.got(4)
    await api.card(await api.ask())
    assert len(receiver.calls) == 4
    receiver.hold.set()
    assert len({event["data"]["key"] for event in await receiver.got(8)}) == 8


async def test_after_a_day_a_callback_is_parked(api, world, receiver):
    await api.start(env=receiver.env)
    receiver.statuses = [500] * 100
    await api.ask(arguments={"env": "moon"})
    await receiver.got(1)
    await world.advance(days=1)
    assert [one.cause for one in await world.parked()] == ["The callback to ci failed: HTTP 500"]


async def test_a_receiver_that_is_gone_is_left_alone_and_nothing_is_lost(api, world, receiver):
    await api.start(env=receiver.env)
    receiver.statuses = [410]
    for key in "ab":
        await api.ask(key, arguments={"env": "moon"})
        await world.settle()
    assert ["HTTP 410" in one.cause for one in await world.parked()] == [True, True]
    assert len(receiver.calls) == 1


async def test_retry_after_holds_all_of_a_receivers_callbacks(api, world, receiver):
    await api.start(env=receiver.env)
    receiver.statuses, receiver.headers["Retry-After"] = [503], "1"
    await api.ask("a", arguments={"env": "moon"})
    await receiver.got(2)
    receiver.statuses, receiver.headers["Retry-After"] = [429], formatdate(time.time() + 600)
    await api.ask("b", arguments={"env": "moon"})
    await receiver.got(3)
    await api.card(await api.ask("waits"))
    await api.ask("c", arguments={"env": "moon"})
    await api.card(await api.ask("waits-too"))
    assert [event["data"]["key"] for event in await receiver.got(3)] == ["a", "a", "b"]
