"""A token of one's own."""

import json
import re
import sys

import pytest

from bot.policy.loader import load_policy
from bot.requests import logins
from nodgate.commands.explain_events import judge_event
from tests.api.kit import ended, read_until
from tests.support.world import ROOT

POLICY = """
admins: [UADA]
api_tools: "*"
callers: {login: {requesters: [UANA, UBEN]}}
defaults: {approvers: [UANA, UBEN]}
rules: [{tool: [look, Bash], when: requester == "UANA", action: allow, quiet: true}]
"""
YES = "Yes, that is my terminal"


async def begin(api):
    return await api.call("POST", "/v1/login", {"machine": "ana@<!here>"}, caller=None)


async def log_in(api, who="ana"):
    login = await begin(api)
    await api.world.press(who, await api.world.command(who, f"login {login['id']}"), YES)
    return login["token"]


async def test_a_confirmed_login_asks_as_its_person_and_as_no_other(api, world):
    await world.start(POLICY)
    login = await begin(api)
    token, code = login["token"], login["confirm_with"].split()[-1]
    assert (await api.ask(caller=token)).code == 401
    asked = await world.command("ana", f"login `{code.lower()}` ")
    for words in (code, "“ana@<!here>”", "127.0.0.1", "30 days", "any tool", "someone sent you"):
        assert words in asked.shown
    assert (await api.ask(caller=token)).code == 401
    await world.press("ana", asked, YES)
    assert (asked.buttons, asked.shown) == ([], "You are logged in.")
    bare = (await world.command("ana", "login")).shown
    assert ("nodgate login URL" in bare, code in bare) == (True, True)
    assert "No terminal waits" in (await world.command("ben", f"login {code}")).shown
    request = await api.ask(caller=token)
    assert (request["requester"], request["waiting_for"]) == ("UANA", ["UBEN"])
    assert "@ana from their terminal asked" in (await api.card()).shown
    assert "Verified: it came with their own login." in (await api.card()).shown
    assert (await api.ask("l", caller=token, tool="look"))["status"] == "approved"
    assert (await api.ask("b", caller=token, requester="UBEN")).code == 403
    assert (await api.send("hi", caller=token, requester="UBEN")).code == 403
    assert (await api.ask(caller=token[:-1] + "x")).code == 401
    assert (await api.read(request, caller=await log_in(api, "ben"))).code == 404
    assert (await api.ask("z", caller=await log_in(api, "zed"))).code == 401
    assert token not in str((await api.ask("t", caller=token, arguments={"a": token})).body)
    stored = await world.store.call("HGETALL", f"login:{login['id']}")
    assert logins.digest(token) in str(stored)
    assert token.rpartition("_")[2] not in f"{stored} {world.logs} {await world.events()}"


async def test_it_reaches_only_where_its_person_is(api, world):
    world.slack.add_channel("board", ["ben"], private=True, id="CBOARD")
    await world.start(POLICY)
    token = await log_in(api)
    for channel in ("CBOARD", "CNOWHERE", "UBEN", "DBEN"):
        for refused in (api.ask, api.send):
            answer = await refused("k", caller=token, channel=channel)
            assert answer.code in ((403,) if channel[0] == "C" else (403, 422)), channel
    for key, channel in enumerate((None, "COPS")):
        assert (await api.ask(str(key), caller=token, channel=channel)).code == 201
    world.slack.fail("conversations.members", status=500, times=None)
    await world.advance(minutes=3)
    assert (await api.ask("known", caller=token)).code == 201
    assert (await api.ask(caller=token, channel="CBOARD")).code == 503


async def test_it_ends_by_its_owner_an_admin_time_or_the_account(api, world):
    await world.start(POLICY)

    async def works(token):
        return (await api.call("GET", "/v1/requests", caller=token)).code == 200

    for who, words in (("ana", "logins"), ("ada", "logins @ana"), ("ada", "logins all")):
        assert await works(token := await log_in(api))
        assert "Only an admin" in (await world.command("ben", "logins @ana")).shown
        await world.press(who, await world.command(who, words), "Revoke")
        assert not await works(token)
    assert "revoked your login" in world.slack.dms("ana")[-1].shown
    anas, bens = await log_in(api), await log_in(api, "ben")
    world.slack.people["ben"].deleted = True
    await world.advance(minutes=11)
    assert (await works(anas), await works(bens)) == (True, False)
    await world.advance(days=30)
    assert not await works(anas)
    assert not [key for key in await api.keys() if "login" in key]
    assert len(await world.events("login.ended")) == 4


async def test_guessing_and_flooding_meet_limits(api, world, monkeypatch):
    await world.start(POLICY)
    await world.advance(seconds=61 - world.store.clock().second)
    begun = [await begin(api) for _ in range(11)]
    assert [one.code for one in begun] == [201] * 10 + [429]
    for _ in range(5):
        assert "No terminal" in (await world.command("ben", "login AAAA-AAAA")).shown
    assert "too many" in (await world.command("ben", f"login {begun[0]['id']}")).shown
    await world.press("ana", await world.command("ana", f"login {begun[1]['id']}"), "Not mine")
    assert (await api.call("GET", "/v1/login", caller=begun[1]["token"])).code == 401
    assert (await api.call("POST", "/v1/login", " " * 3000, caller=None)).code == 413
    monkeypatch.setattr(logins, "MOST_UNCONFIRMED", 9)
    await world.advance(minutes=1)
    assert (await begin(api)).code == 429
    await world.advance(minutes=10)
    assert "No terminal" in (await world.command("ana", f"login {begun[0]['id']}")).shown
    assert (await begin(api)).code == 201


async def test_logins_are_off_until_the_policy_lists_them(api):
    await api.start()
    assert "callers: {login: {}}" in (await begin(api))["error"]["message"]


@pytest.mark.slow
async def test_after_login_the_hook_and_ask_need_nothing_else(api, world, job, tmp_path_factory):
    url, home = (await world.start(POLICY)).url, tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text("[user]\nemail = ana@private.example.com\n")

    async def start(*words, **more):
        bare = {"NODGATE_URL": "", "NODGATE_TOKEN": "", "HOME": str(home)}
        return await job(sys.executable, "-m", "nodgate", *words, **bare | more)

    waiting = await start("login", url)
    typed = re.search("/approvals (.*)", await read_until(waiting.stdout, "Waiting"))[1]
    await world.press("ana", await world.command("ana", typed), YES)
    assert "Logged in as Ana" in (await ended(waiting))[1]
    file = home / ".config/nodgate/logins.json"
    assert file.stat().st_mode & 0o777 == 0o600
    assert (await ended(await start("ask", "look")))[0] == 0
    assert (await ended(await start("hook", "install", "cursor")))[0] == 0
    assert "ngl_" not in "".join(one.read_text() for one in home.glob("**/hook*"))
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_use_id": "t"}
    event |= {"tool_name": "Bash", "tool_input": {"command": "ls"}}
    (world.folder / "event").write_text(json.dumps(event))
    with (world.folder / "event").open() as stdin:
        assert (await ended(await start("hook", stdin=stdin)))[0] == 0
    assert {one.by for one in await world.events("request.allowed")} == {"UANA"}
    elsewhere = await ended(await start("ask", "look", NODGATE_URL=f"{url}/elsewhere"))
    assert "nodgate login" in elsewhere[2]
    (token,) = json.loads(file.read_text()).values()
    assert (await ended(await start("logout")))[0] == 0
    assert ((await api.ask(caller=token)).code, file.exists()) == (401, False)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Read", {"file_path": "~/.config/nodgate/logins.json"}),
        ("Write", {"file_path": "~/.config/nodgate/logins.json", "content": "{}"}),
        ("Bash", {"command": "cat ~/.config/nodgate/*"}),
        ("Bash", {"command": "grep -r ngl_ ~/.config"}),
        ("Bash", {"command": "nodgate login https://example.com"}),
    ],
)
def test_the_recipe_keeps_an_agent_from_the_login(tool, arguments, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # Even where the project is the home folder.
    event = {"tool_name": tool, "tool_input": arguments, "cwd": str(tmp_path)}
    policy = load_policy(ROOT / "examples/coding/approvals.yaml")
    assert judge_event(policy, event)["action"] != "allow"
