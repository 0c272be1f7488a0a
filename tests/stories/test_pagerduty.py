"""The PagerDuty example, against a server on loopback that answers as its API is documented to."""

import shutil

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.world import ROOT

POLICY = """
admins: UADA
defaults:
  approvers: {call: "pagerduty.py:on_call"}
  escalate: {after: 15m, to: {call: "pagerduty.py:backup"}}
"""


@pytest.fixture
async def shifts(world, monkeypatch):
    """Who is on call, as (escalation policy, level, handle). The server gives one to a page."""
    listed = [("POTHER", 1, "zed"), ("PDEPLOY", 2, "lead"), ("PDEPLOY", 1, "ben")]

    async def oncalls(request):
        if request.headers.get("Authorization") != "Token token=read-only":
            return web.Response(status=401)
        wanted = request.query.getall("escalation_policy_ids[]", None)
        found = []
        for policy, level, handle in listed:
            user = {"id": f"P{handle.upper()}", "type": "user_reference", "summary": handle}
            if "users" in request.query.getall("include[]", []):
                user |= {"type": "user", "email": world.slack.people[handle].email}
            if wanted is None or policy in wanted:
                found.append({"escalation_level": level, "user": user})
        offset = int(request.query.get("offset", 0))
        page = {"oncalls": found[offset : offset + 1], "more": offset + 1 < len(found)}
        return web.json_response(page | {"offset": offset, "limit": 1, "total": None})

    app = web.Application()
    app.router.add_get("/oncalls", oncalls)
    shutil.copy(ROOT / "examples/on_call/pagerduty.py", world.folder)
    async with TestServer(app, host="127.0.0.1") as server:
        monkeypatch.setenv("PAGERDUTY_URL", str(server.make_url("")))
        monkeypatch.setenv("PAGERDUTY_TOKEN", "read-only")
        monkeypatch.setenv("PAGERDUTY_ESCALATION_POLICY", "PDEPLOY")
        yield listed


async def test_after_a_handover_the_new_person_approves_and_the_old_one_cannot(world, shifts):
    await world.start(POLICY)
    card = await world.ask()
    assert (await world.request(card)).routing.asked == ("UBEN",)
    shifts[-1] = ("PDEPLOY", 1, "cy")
    await world.advance(minutes=3)
    await world.press("ben", card, "Approve")
    assert world.effects == []
    await world.press("cy", card, "Approve")
    assert len(world.effects) == 1


async def test_the_second_level_is_the_backup(world, shifts):
    await world.start(POLICY)
    card = await world.ask()
    await world.advance(minutes=16)
    assert set((await world.request(card)).routing.asked) == {"UBEN", "ULEAD"}


async def test_a_refused_key_reaches_the_admins(world, shifts, monkeypatch):
    monkeypatch.setenv("PAGERDUTY_TOKEN", "revoked")
    await world.start(POLICY)
    assert (await world.request(await world.ask())).routing.asked == ("UADA",)
    assert "401" in world.logs
