"""Whoever deploys or pays can refuse what was not approved."""

import hashlib
import json
import subprocess
import sys
import time

import jwt
import pytest

from nodgate.client import ReceiptError, verify_receipt
from nodgate.client.receipts import call_hash
from store.signing import SigningKey
from tests.api.kit import GATES, ended, read_until
from tests.support.recipes import recipe
from tests.support.world import ROOT

PLAN = {"name": "plan.txt", "text": "+ one server\n"}


async def keys_of(world):
    status, text = await world.get("/v1/jwks.json")
    assert status == 200
    return json.loads(text)


async def test_only_the_claimant_gets_one_and_it_fits_only_its_call(world, api):
    await api.start()
    arguments, files = {"env": "prod", "iban": "DE44", "n": 1.0}, {"plan.txt": PLAN["text"]}
    request = await api.approved(arguments=arguments, attachments=[PLAN])
    receipt, keys = (await api.report(request, "running"))["receipt"], await keys_of(world)
    again = await api.ask(arguments=arguments, attachments=[PLAN], claimant="another")
    assert request["receipt"] is again["receipt"] is (await api.read(request))["receipt"] is None

    reordered = {"n": 1, "iban": "DE44", "env": "prod"}
    claims = verify_receipt(receipt, "deploy", reordered, attachments=files, keys=keys)
    assert (claims["request"], claims["approvers"]) == (request["id"], ["UBEN"])
    assert claims["policy"] == (await world.events("request.opened"))[0].details["policy"]
    assert jwt.decode(receipt, jwt.PyJWKSet.from_dict(keys).keys[0]) == claims
    renewed = (await api.report(request, "running"))["receipt"]
    assert jwt.decode(renewed, options={"verify_signature": False})["jti"] == claims["jti"]

    kid, own = {"kid": keys["keys"][0]["kid"]}, SigningKey(world.slack.bot_token).private
    forger = SigningKey("a forger's")
    call = {"receipt": receipt, "tool": "deploy", "arguments": arguments, "attachments": files}
    for change in (
        {"tool": "refund"},
        {"arguments": arguments | {"iban": "DE45"}},
        {"arguments": arguments | {"n": True}},
        {"attachments": {}},
        {"attachments": {"plan.txt": b"- all servers\n"}},
        {"receipt": ""},
        {"receipt": jwt.encode(claims | {"exp": time.time() - 60}, own, "EdDSA", kid)},
        {"receipt": jwt.encode(claims, forger.private, "EdDSA", kid)},
        {"receipt": jwt.encode(claims, forger.private, "EdDSA", {"kid": forger.public})},
        {"receipt": jwt.encode(claims, kid["kid"], "HS256", kid)},
        {"receipt": jwt.encode(claims, None, "none", kid)},
    ):
        with pytest.raises(ReceiptError):
            verify_receipt(**call | change, keys=keys)
    assert (await api.report(request, "done"))["receipt"] is None


async def test_a_quiet_call_gets_one_only_if_it_asks(world, api):
    await api.start(GATES)
    call = {"tool": "Read", "arguments": {"path": "x" * 5000}}
    assert (await api.ask("plain", **call, claimant="me"))["receipt"] is None
    at_once = await api.ask("at-once", **call, claimant="me", receipt=True)
    resent = await api.ask("at-once", **call, claimant="me", receipt=True)
    unclaimed = await api.ask("later", **call, receipt=True)
    assert unclaimed["receipt"] is None
    keys = await keys_of(world)
    first, again, later = (
        verify_receipt(answer["receipt"], **call, keys=keys) | {"iat": 0, "exp": 0}
        for answer in (at_once, resent, await api.report(unclaimed, "running"))
    )
    assert first == again
    assert (later["how"], later["approvers"]) == ("rule", [])


def test_the_hash_is_that_of_the_manual_and_rounds_no_number():
    canonical = recipe("docs/reference/receipts.md", '"attachments":[').strip()
    arguments = {"order": "Ä7", "amount": 12.50, "customer": 2**53}
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    assert call_hash("refund", arguments, [("note.txt", hashlib.sha256().hexdigest())]) == digest
    alike = [2**53, 2**53 + 1, str(2**53), float(2**53)]
    assert len({call_hash("refund", {"id": one}, []) for one in alike}) == len(alike)


def test_the_client_loads_no_cryptography_until_it_verifies():
    code = "import sys, nodgate.client, nodgate.commands.hook; sys.exit('jwt' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.slow
async def test_the_example_pays_once_and_the_command_verifies(world, api, job):
    await api.start("admins: [UADA]\napi_tools: [refund]\nrules: [{tool: refund, action: allow}]")
    key = (await keys_of(world))["keys"][0]["kid"]
    example = ROOT / "examples/api/payments_service.py"
    service = await job(sys.executable, example, "0", NODGATE_PUBLIC_KEY=key)
    port = (await read_until(service.stdout, "Listening")).split()[-1].rstrip(".")
    script = world.folder / "refund.sh"
    script.write_text('#!/bin/sh\necho "$NODGATE_RECEIPT $NODGATE_TOKEN" > got\n')
    script.chmod(0o755)
    asking = recipe("docs/reference/receipts.md", "nodgate ask", {"C024BE91L": "COPS"})
    assert (await ended(await job("sh", "-c", asking)))[0] == 0
    [receipt] = (world.folder / "got").read_text().split()

    check = recipe("docs/reference/receipts.md", "nodgate verify")
    env = {"NODGATE_RECEIPT": receipt, "NODGATE_PUBLIC_KEY": key, "NODGATE_URL": "none"}
    code, out, _ = await ended(await job("sh", "-c", check, **env))
    assert (code, json.loads(out)["tool"]) == (0, "refund")
    assert (await ended(await job("sh", "-c", check.replace("A7", "A8"), **env)))[0] == 1

    async def pay(order, receipt):
        url, headers = f"http://127.0.0.1:{port}", {"Nodgate-Receipt": receipt}
        async with api.http.post(url, json={"order": order}, headers=headers) as reply:
            return reply.status

    tries = [("A7", ""), ("A8", receipt), ("A7", receipt), ("A7", receipt)]
    assert [await pay(*one) for one in tries] == [403, 403, 200, 409]
