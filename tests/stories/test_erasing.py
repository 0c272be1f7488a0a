"""`nodgate erase`: a dump of Redis lacks it, the trail verifies, and nothing odd runs."""

import asyncio
import base64
import hmac
import json
import os
import pickle
import re
import sys
from datetime import timedelta
from urllib.parse import quote

import pytest
from redis import Redis

from bot.audit import erased
from bot.audit.verifying import BrokenTrailError, verify
from bot.erasing.subject import Subject
from bot.text.abridging import abridged
from nodgate.commands.erase import erase as erase_command
from store import audit, rewriting, seals
from store.change import Change
from store.errors import NodgateError
from store.records.events import AuditEvent
from store.records.notes import note
from store.records.outbox import PostNote
from store.records.threads import Session
from store.signing import SigningKey
from store.text import clip, clip_middle
from tests.api.kit import GATES, Api, session
from tests.formats import dumps
from tests.formats.record import POLICY as RECORDED_POLICY
from tests.stories.test_exports import checked, exported
from tests.support.recipes import recipe
from tests.support.redis_server import RedisServer, cluster
from tests.support.trail import followed, history
from tests.support.world import ROOT, call, id_of

SECRET = 'Zürich "q7kx9" <v4mw2&>'
TRACES = rb"(?i)q7kx9|v4mw2"


@pytest.fixture
async def redis(keep, tmp_path):
    return keep(RedisServer(tmp_path / "redis", "--rdbcompression", "no"))


@pytest.fixture
async def world(world_at, redis, monkeypatch):
    made = await world_at(redis.url)
    monkeypatch.chdir(made.folder)
    monkeypatch.setenv("SLACK_BOT_TOKEN", made.slack.bot_token)
    return made


def traces(redis, pattern):
    """What Redis's own dump of each key holds of it, deleted entries of a stream included."""
    with Redis.from_url(redis.url) as client:
        dump = b"\n".join(key + (client.dump(key) or b"") for key in client.scan_iter())
    return [dump[max(0, one.start() - 90) : one.end() + 30] for one in re.finditer(pattern, dump)]


async def erase(world, *, text=None, person=None, acts=True):
    await erase_command(world.store, text=text, person=person, acts=acts)
    if world.replicas:
        await world.settle()
        await followed(world)


async def verifies(world):
    key = world.slack.bot_token
    checked(await exported(world.store, [key]), SigningKey(key).public)
    return await verify(world.store, [key])


@pytest.mark.parametrize(
    "stored",
    [
        SECRET.upper(),
        json.dumps(json.dumps(json.dumps(SECRET))),
        SECRET.replace("ü", "u\u0308").replace(" ", "\n"),
        SECRET.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
        f"https://example.com/?q={quote(SECRET)}",
        clip(f"the code is {SECRET}", 28),
        clip_middle(f"{'x' * 99}{SECRET}", 54),
        abridged({"a": f"{'x' * 44}{SECRET}" * 9}, 200)["a"],
        {SECRET: [1]},
        f"data:text/plain;base64,{base64.b64encode(f'a {SECRET}'.encode()).decode()}",
    ],
)
def test_a_text_is_found_in_any_spelling(stored):
    subject, text = Subject([SECRET]), json.dumps({"arguments": {"a": stored}})
    assert subject.is_in(text)
    left = subject.erased_from(text)
    assert not subject.is_in(left)
    assert not re.search(TRACES, left.encode())
    assert json.loads(left)["arguments"]["a"]


def test_only_what_people_wrote_is_erased():
    stored = {"how": "override", "at": "2400-01-01T00:00:00Z", "waited": 2400, "reason": "override"}
    stored |= {"before": "2400-01-01T00:00:00Z", "tools": ["override_*"]}
    stored["arguments"] = {"how": "override", "amount": 2400}
    assert Subject(["override", "2400"]).erased_from(stored) == stored | {
        "reason": "[erased]",
        "arguments": {"how": "[erased]", "amount": "[erased]"},
    }


def test_a_name_goes_only_whole_and_an_instruction_only_whole():
    subject = Subject(["Al Li", "al@example.com"], "UAL")
    others = "total limit, UALF, hal@example.com and j.al@example.com"
    left = subject.erased_from({"text": f"{others}\nAL LI <al@example.com>"})
    assert left["text"] == f"{others}\n[erased] <[erased]>"
    queued = {"thread": "C:1", "text": "delete all but q7kx9"}
    assert Subject(["q7kx9"]).erased_from(queued)["text"] == "[erased]"
    edit = {"verb": "edit", "arguments": {"keep": "q7kx9"}}
    assert Subject(["q7kx9"]).erased_from(edit) == edit


async def test_an_event_that_comes_while_the_trail_is_copied_is_kept(store, monkeypatch):
    change, pages = lambda: Change(events=[AuditEvent(at=store.clock(), event="e")]), audit.pages

    async def pages_and_then_a_commit(*arguments):
        async for page in pages(*arguments):
            yield page
        await store.commit(change())

    await store.commit(change())
    monkeypatch.setattr(audit, "pages", pages_and_then_a_commit)
    await rewriting.copy_trail(store, lambda row: row[1])
    assert (await store.call("XLEN", "audit"), await store.call("TTL", "audit")) == (2, -1)


async def test_a_secret_leaves_all_that_is_stored_and_the_cards(world, redis, capsys):
    async with session() as http:
        api = Api(world, http)
        await api.start(GATES.replace("[Bash,", "[deploy, Bash,"))
        done, other = await world.ask(name=SECRET), await world.ask(name="harmless")
        await world.press("ben", done, "Approve")
        waiting = await world.ask(name=f"not {SECRET}")
        await world.say("ana", f"it is {SECRET}", thread=waiting.thread_ts)
        plan = [{"name": "plan", "text": "line\n" * 500 + SECRET + "\nline" * 500}]
        approved = await api.approved("plan", attachments=plan)
        quiet = await api.ask("quiet", tool="Read", arguments={"path": SECRET}, claimant="me")
        await api.report(quiet, "failed", "me", outcome=f"no {SECRET}")
        parked = {"lane": "outbox:post:C", "entry": f'3 reply {{"markdown": {json.dumps(SECRET)}}}'}
        await world.store.call("RPUSH", "parked", json.dumps(parked | {"cause": SECRET}))
        assert id_of(done) in (await history(world, "ada", "q7kx9")).shown

        before = traces(redis, TRACES)
        await erase(world, text=f" {SECRET}\n", acts=False)
        assert ", ".join(sorted([id_of(waiting), approved["id"]])) in capsys.readouterr().out
        assert len(traces(redis, TRACES)) == len(before) > 20

        await erase(world, text=SECRET)
        assert traces(redis, TRACES) == []
        assert (await api.report(approved, "running")).code == 409
        assert (await api.ask("quiet", tool="Read", arguments={"path": SECRET}))[
            "status"
        ] == "failed"
    for copy in (*world.copies(done), *world.copies(waiting)):
        assert "[erased]" in copy.shown
        assert "q7kx9" not in copy.shown
    assert "Cancelled" in waiting.shown
    assert (await verifies(world)).erased.total() >= 5
    assert len(await world.events("trail.erased")) == 1
    assert id_of(done) in (await history(world, "ada", "delete_branch ben")).shown
    await world.press("ben", other, "Approve")
    await world.say("ana", call("search", query="more"), thread=done.thread_ts)
    ran = [arguments.get("name", "more") for _, arguments in world.effects]
    assert ran == [SECRET, "harmless", "more"]


async def test_a_person_leaves_with_their_name_and_words(world, redis):
    await world.start()
    said = await world.say("ana", f"my diary {call('delete_branch', name='old')}")
    await world.press("ben", done := world.cards(said)[-1], "Approve")
    own, others = await world.ask(name="own"), await world.ask(who="zed", name="other")
    await world.command("ana", "away Monday")
    await world.home("ana")
    await followed(world)
    assert traces(redis, b"diary")

    await erase(world, person="UANA")
    assert traces(redis, rb'(?i)uana|diary|ana@|"ana\\*"|\x03ana') == []
    assert "diary" not in done.shown
    assert "Cancelled" in own.shown  # Or she could now approve it herself.
    await erase(world, person="<@UBEN>")  # He has voted on one, and was only asked on the other.
    assert traces(redis, b"(?i)uben") == []
    await world.press("cy", others, "Approve")
    assert [arguments["name"] for _, arguments in world.effects] == ["old", "other"]
    await verifies(world)
    assert id_of(done) in (await history(world, "ada", "old")).shown


@pytest.mark.slow
@pytest.mark.parametrize("format", [1, 2])
async def test_older_formats_are_erased_from_and_still_verify(world, redis, format):
    with redis.client() as client:
        await dumps.restore(world, client, dumps.FOLDER / f"format-{format}.json")
        # The secret and the namespace of the recorded seals are gone, so the events start unsealed.
        client.delete(
            *(world.store.prefix + key for key in ("audit:seals", "audit:sealing", "format"))
        )
    if format == 2:
        await seal_as_format_2(world)
    async with session() as http:
        await Api(world, http).start(RECORDED_POLICY)
    await world.settle()
    await followed(world)
    count = len(await world.events("request.opened"))
    assert traces(redis, b"DE8937")
    await erase(world, text="DE89370400440532013000")
    await erase(world, text="delete_branch {")
    await erase(world, person="UANA")
    assert traces(redis, rb"delete_branch {|DE8937|(?i:uana)") == []
    assert (await verifies(world)).erased.total() >= count - 3
    assert len(await world.events("request.opened")) == count


async def seal_as_format_2(world):
    rows = await audit.read(world.store, audit.TRAIL, after=audit.BEGINNING)
    now = world.store.clock().isoformat()
    seal = {"number": 1, "previous": "", "at": now, "after": "0-0", "began_at": now}
    seal |= {"began_after": "0-0", "retention": "P1Y"}
    text = json.dumps(seal | {"events": {row[0]: seals.digest(row) for row in rows}})
    signed = f"nodgate audit seal\n{world.store.prefix}\n{text}".encode()
    signature = hmac.new(world.slack.bot_token.encode(), signed, "sha256").hexdigest()
    await world.store.call("XADD", seals.SEALS, "*", "json", text, "signature", signature)


async def test_an_erasure_hides_no_change_and_takes_the_key(world, monkeypatch):
    await world.start()
    await world.press("ben", await world.ask("pay", to=SECRET, amount=2400), "Deny")
    await followed(world)
    await world.kill()
    store, keys = world.store, [world.slack.bot_token]

    async def opening():
        rows = await audit.with_payloads(store, await audit.read(store, "audit", after="0-0"))
        return [row for row in rows if row.event.event.startswith("request.")]

    async def put(row, payload):
        await store.call("SET", f"payload:{row.hash}", payload)

    async def fails(why):
        with pytest.raises(BrokenTrailError, match=why):
            await verify(store, keys)

    row, denial = await opening()
    forger = SigningKey("a forger's")
    await put(row, erased.signed(row, {}, id="x", key=forger, prefix=store.prefix).payload)
    await fails("was erased from with the key")
    await put(row, row.payload.replace("2400", "24"))
    with pytest.raises(NodgateError, match="still stored"):
        await erase(world, text=SECRET)
    await fails("was changed")

    await put(row, row.payload)
    await erase(world, text=SECRET)
    assert (await verify(store, keys)).erased.total() == 1
    left = (await opening())[0]
    await put(row, left.payload.replace("2400", "24"))
    await fails("was changed")
    await put(row, left.payload)
    await put(denial, left.payload)
    await fails("request.denied of .* was changed")
    monkeypatch.setenv("NODGATE_SIGNING_KEY", "not the key that the bot has")
    with pytest.raises(NodgateError, match="not of this signing key"):
        await erase(world, text="anything")


async def test_a_running_call_waits_and_an_erased_key_stays_used(world, redis):
    async with session() as http:
        api = Api(world, http)
        await api.start()
        body = {"arguments": {"env": "staging", "note": "q7kx9"}, "claimant": "me"}
        running = await api.ask("job-q7kx9", **body)
        with pytest.raises(NodgateError, match="still stored"):
            await erase(world, text="q7kx9")
        assert (await api.report(running, "running", "me"))["arguments"] == body["arguments"]
        await api.report(running, "done", "me")
        await erase(world, text="q7kx9")
        assert traces(redis, TRACES) == []
        assert (await api.ask("job-q7kx9", **body)).code == 409


async def test_a_workflows_signed_session_goes_whole_and_queued_posts_are_erased(world, redis):
    state = json.dumps({"checkpoint": base64.b64encode(pickle.dumps([SECRET])).decode()})
    change = Change()
    change.save(Session(id="COPS:1.0", state=state, framework="1"))
    change.push(PostNote(to={"channel": "COPS"}, note=note("It is {it}.", it=SECRET)))
    await world.store.commit(change)
    await erase(world, text=SECRET)
    assert await world.store.get(Session, "COPS:1.0") is None
    await world.start()
    await world.settle()
    assert [message.shown for message in world.slack.all_messages()] == ["It is [erased]."]


@pytest.mark.slow
async def test_the_agents_running_tool_ends_once_and_is_erased_afterwards(
    world, redis, monkeypatch
):
    monkeypatch.setattr("bot.erasing.keys.TURN_PATIENCE", timedelta(milliseconds=50))
    await world.start()
    card = await world.ask("migrate", name="q7kx9")
    await world.slack.press("ben", card, "Approve")
    await world.until(lambda: "Running" in card.shown and world.effects)
    with pytest.raises(NodgateError, match="still stored"):
        await erase_command(world.store, text="q7kx9", person=None, acts=True)
    (world.folder / "effects.go").touch()
    await world.settle()
    await erase(world, text="q7kx9")
    assert (traces(redis, TRACES), world.effects) == ([], [("migrate", {"name": "q7kx9"})])
    assert "migrated [erased]" in card.shown


@pytest.mark.slow
async def test_the_commands_of_the_manual_in_a_cluster(keep, world_at, tmp_path):
    world = await world_at(keep(cluster(tmp_path))[0])
    await world.start()
    await world.press("ben", await world.ask(name="q7kx9"), "Approve")
    (world.folder / "leaked.txt").write_bytes(b"\xef\xbb\xbfq7kx9\r\n")
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    shell = await asyncio.create_subprocess_shell(
        recipe("docs/reference/audit.md", "erase --person", {"U024BE7LH": "UANA"}),
        cwd=world.folder,
        env=world.environment() | {"PATH": path, "PYTHONPATH": str(ROOT)},
        stdout=asyncio.subprocess.PIPE,
    )
    looked, _, erased = (await shell.communicate())[0].decode().partition("Nothing was changed")
    assert (shell.returncode, "request 1, session 1" in looked, "Erased" in erased) == (
        0,
        True,
        True,
    )
    assert "UANA" not in repr(await world.events())
    await verifies(world)
