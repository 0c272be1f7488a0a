"""A CI job that presents its OIDC token, from an issuer on loopback."""

import asyncio
import time

import pytest

from nodgate.client import credentials
from nodgate.client.connection import Connection
from tests.api.issuer import AUDIENCE, GITHUB, GITLAB, Issuer, new_key

POLICY = """
admins: [UADA]
api_tools: [deploy, pay]
callers:
  shop:
    issuer: %s
    audience: %s
    repositories: 74
    people: {583231: ana@example.com, 49699333: nobody}
    tools: deploy
defaults: {approvers: [UANA, UBEN, UCY]}
rules:
  - tool: deploy
    when: args.env == "staging" && job.ref == "refs/heads/main" && requester == "UANA"
    action: allow
    quiet: true
"""


@pytest.fixture
async def issuer(world):
    async with Issuer() as running:
        await world.start(POLICY % (running.url, AUDIENCE))
        yield running


async def test_a_job_is_verified_by_githubs_or_gitlabs_claims(api, issuer):
    for claims, actor in ((GITHUB, "ana-gh"), (GITLAB, "ana-gl")):
        request = await api.ask(caller=issuer.token(claims), retried_by="UCY")
        assert (request["requester"], request["waiting_for"]) == ("UANA", ["UBEN"])
        facts = f"repository acme/shop · ref refs/heads/main · commit 4f2a9c0de · actor {actor}"
        assert f"Verified: {facts}" in (await api.card(request)).shown
        staging = await api.ask("s", caller=issuer.token(claims), arguments={"env": "staging"})
        assert staging["status"] == "approved"
    branch = issuer.token(ref="refs/heads/mine")
    assert (await api.ask("s", caller=branch, arguments={"env": "staging"}))["status"] == "pending"
    assert (await api.read(await api.ask(caller=issuer.token()), caller=branch)).code == 404
    bots = issuer.token(actor_id="49699333")
    assert (await api.ask("b", caller=bots)).error == (403, "forbidden", "channel")
    assert issuer.fetches == 1
    listed = POLICY.replace("    tools: deploy", "    tools: deploy\n    channels: COPS")
    await api.world.restart(policy=listed % (issuer.url, AUDIENCE))
    assert (await api.ask("b", caller=bots))["requester"] is None


async def test_a_yes_is_for_its_commit_and_an_older_tag_hears_of_it(api, world, issuer):
    tags = {n: issuer.token(ref=f"refs/tags/v{n}") for n in (1, 2)}
    older, newer = [await api.ask(caller=tags[n], label="step", sequence=n) for n in tags]
    await world.press("ben", await api.card(newer), "Approve")
    assert newer["id"] in (await api.card(older)).shown
    moved = issuer.token(ref="refs/tags/v2", sha="0ther")
    assert (await api.ask(caller=moved, claimant="job")).code == 409
    assert (await api.report(newer, "running", caller=moved)).code == 409
    assert (await api.report(newer, "running", caller=tags[2]))["claimed"]


async def test_what_is_not_to_be_trusted_opens_nothing(api, world, issuer):
    forged = {
        "expired": issuer.token(exp=int(time.time()) - 60),
        "everlasting": issuer.token(exp=None),
        "for another service": issuer.token(aud="https://other.example.com"),
        "for several": issuer.token(aud=[AUDIENCE, "other"]),
        "of another issuer": issuer.token(iss=f"{issuer.url}/other"),
        "signed by another": issuer.token(key=new_key()),
        "signed with a secret": issuer.token(key="s" * 32, algorithm="HS256"),
        "unsigned": issuer.token(key="", algorithm="none"),
        "of an unknown key": issuer.token(kid="x", key=issuer.keys["first"]),
        "no token at all": "a.b.c",
    }
    for what, token in forged.items():
        assert (await api.ask(caller=token)).code == 401, what
    assert (await api.ask(caller=issuer.token(repository_id="75"))).code == 403
    assert (await api.ask(caller=issuer.token(actor_id="1"))).code == 403
    assert (await api.ask(caller=issuer.token(), tool="pay")).code == 403
    assert (await api.ask(caller=issuer.token(), requester="UZED")).code == 403
    assert len(await world.events("caller.refused")) == 4
    assert (issuer.fetches, await world.events("request.opened")) == (1, [])


async def test_keys_are_renewed_and_outlast_an_outage(api, world, issuer):
    async def later(**span):
        await world.advance(**span)
        await world.command("ada")  # An idle replica learns the time with its next read.

    issuer.is_down = True
    assert (await api.ask(caller=issuer.token())).code == 503
    issuer.is_down = False
    await later(minutes=2)
    assert (await api.ask(caller=issuer.token())).code == 201
    issuer.keys = {"second": new_key()}
    await later(minutes=2)
    assert (await api.ask(caller=issuer.token(kid="second"))).code == 200
    issuer.is_down = True
    await later(hours=2)
    assert (await api.ask(caller=issuer.token(kid="second"))).code == 200


async def test_a_job_that_waits_gets_new_tokens(world, issuer, monkeypatch):
    url = world.replicas[0].url
    await world.restart(policy=POLICY % (issuer.url, url), env={"PORT": url.rpartition(":")[2]})
    for name, value in issuer.env.items():
        monkeypatch.setenv(name, value)
    connection = Connection(f"{url}/", None)
    for later, tokens in ((0, 1), (1, 1), (3600, 2)):
        monkeypatch.setattr(credentials, "time", lambda later=later: 1000 + later)
        await asyncio.to_thread(connection.call, "GET", "/requests")
        assert issuer.handed_out == tokens
