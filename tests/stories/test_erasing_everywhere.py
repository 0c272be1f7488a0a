"""A text in every field that a caller or a person fills in, and a person's logins."""

import pytest

from tests.api import test_jobs
from tests.api.issuer import AUDIENCE, Issuer
from tests.api.kit import Api, session
from tests.api.test_logins import YES
from tests.stories.test_erasing import erase, redis, traces, verifies, world  # noqa: F401
from tests.support.trail import followed
from tests.support.world import call

POLICY = """
admins: UADA
api_tools: [deploy, look]
callers: {login: {}, ci: {}, other: {requesters: UBEN}}
defaults: {approvers: UBEN}
rules:
  - {tool: deploy, supersedes: args.env, limits: {max: 9, per: 1d, by: args.env}, grant: 1h}
  - {tool: look, action: allow, quiet: true}
"""


@pytest.mark.parametrize(
    "text", ["9f2c41d07be35a6c88e1f04d", pytest.param("Q7KX9V4MW2", marks=pytest.mark.slow)]
)
async def test_a_text_leaves_every_field(world, redis, text):  # noqa: F811
    fields = {"arguments": {"env": text}, "details": {text: text}, "purpose": text, "label": text}
    fields |= {"link": f"https://example.com/{text}", "session": text, "sequence": 1}
    fields |= {"workspace": {"folder": f"/{text}", "branch": text}}
    async with session() as http:
        api = Api(world, http)
        await api.start(POLICY)
        done = await api.approved(text, attachments=[{"name": text, "text": text}], **fields)
        await api.report(done, "running", text)
        await api.report(done, "failed", text, outcome=text)
        quiet = await api.ask(f"q/{text}", tool="look", claimant=text, **fields)
        await api.report(quiet, "unknown", text, outcome=text)
        denied = await api.ask("denied", **fields)
        await world.command("ada", f"override {denied['id']} deny {text}")
        left = await api.ask("left", **fields | {"session": "other"})
        await api.call("POST", f"/v1/requests/{left['id']}/cancel", {"reason": text})
        assert (await api.ask(caller="other", requester="UANA", channel="COPS")).code == 403
        await api.send(f"{text} {call('search', query=text)}", key=text, message_id=text)
        await api.run(text, wait=20)
        login = await api.call("POST", "/v1/login", {"machine": text}, caller=None)
        await world.press("ana", await world.command("ana", f"login {login['id']}"), YES)
        await world.command("ada", f"history {text}")
        await world.command("ada", f"pause {text}")
        await world.command("ada", "resume")
    await followed(world)
    await erase(world, text=text)
    assert traces(redis, f"(?i){text[-8:]}".encode()) == []
    await verifies(world)


async def test_a_persons_machine_leaves_whoever_ended_their_login(world, redis):  # noqa: F811
    async with session() as http:
        api = Api(world, http)
        await api.start(POLICY)
        for is_revoked in (True, False):
            login = await api.call("POST", "/v1/login", {"machine": "q7kx9-laptop"}, caller=None)
            await world.press("ana", await world.command("ana", f"login {login['id']}"), YES)
            await api.ask(str(is_revoked), caller=login["token"])
            if is_revoked:
                await world.press("ada", await world.command("ada", "logins all"), "Revoke")
            await api.call("DELETE", "/v1/login", caller=login["token"])
    await followed(world)
    await erase(world, person="UANA")
    assert traces(redis, rb'(?i)q7kx9|uana|127\.0\.0\.1"') == []
    await verifies(world)


async def test_a_persons_user_name_and_home_leave_but_not_what_others_share(world, redis):  # noqa: F811
    async with session() as http, Issuer() as issuer:
        api = Api(world, http)
        policy = test_jobs.POLICY.replace("callers:", "callers:\n  ci: {}")
        await api.start(policy % (issuer.url, AUDIENCE))
        for actor, env in (("quokka", "prod"), ("zq-7", "staging")):
            await api.ask(env, caller=issuer.token(actor=actor), arguments={"env": env})
        for who, home in (("UANA", "/home/wombat"), ("UANA", "/home/ci"), ("UZED", "/home/ci")):
            where = {"folder": f"{home}/shop", "home": home}
            zeds = await api.ask(f"{who}-{len(home)}", requester=who, workspace=where)
        await world.restart(policy=POLICY)  # The one in force is never erased from.
        await followed(world)
        await erase(world, person="UANA")
        assert (await api.read(zeds))["status"] == "pending"
    assert traces(redis, rb"quokka|zq-7|wombat") == []
    await verifies(world)
