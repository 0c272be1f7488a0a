"""A caller's quiet calls cost next to nothing, and keep every promise of the API."""

import asyncio
import hashlib
import json
from datetime import timedelta

import pytest

from bot.audit.verifying import verify
from bot.policy.loader import parse_policy
from bot.policy.replay import NotJudgedError, replay
from bot.queries.past_requests import past_requests
from bot.text.abridging import abridged
from tests.api.kit import Api, session
from tests.support.redis_server import RedisServer
from tests.support.trail import followed, history, report_of

POLICY = """
admins: [UADA]
api_tools: [Write, Upload, deploy]
defaults: {approvers: "@oncall", remind: never, expire: 1d}
rules:
  - {tool: Write, action: allow, quiet: true, redact: iban}
  - {tool: Upload, action: allow}
"""
DENYING = POLICY.replace(
    "rules:", "rules:\n  - {tool: Write, when: 'args.content.endsWith(\"!\")', action: deny}"
)
FILE = "x = 1\n" * 2000


def write(content="x = 1", **fields):
    arguments = {"file_path": "/src/cart.py", "content": content}
    return {"tool": "Write", "arguments": arguments, "requester": "UANA"} | fields


@pytest.fixture
async def own(keep, tmp_path, world_at):
    """An API on a Redis of its own, and that Redis."""
    server = keep(RedisServer(tmp_path / "redis"))
    world = await world_at(server.url)
    async with session() as http:
        api = Api(world, http)
        await api.start(POLICY)
        yield api, server


@pytest.mark.parametrize(
    "arguments",
    [
        {"content": FILE},
        {"rows": [{"n": n} for n in range(500)]},
        {f"column {n}": "ü\n" * n for n in range(200)},
        {"k" * 5000: 1},
        {"a": "😀" * 200, "b": "\x01" * 200, "c": 7},
    ],
)
def test_any_arguments_fit_their_room(arguments):
    assert len(json.dumps(abridged(arguments, 300), ensure_ascii=False).encode()) < 380


def test_short_values_stay_and_a_digest_is_that_of_the_text():
    digest = hashlib.sha256(FILE.encode()).hexdigest()[:16]
    short = abridged({"content": FILE, "path": "a.py", "mode": 420}, 300)
    assert short == {
        "content": f"{FILE[:60]}[12000 bytes, sha256 {digest}]",
        "path": "a.py",
        "mode": 420,
    }


async def test_one_takes_one_round_trip_25_commands_and_about_a_kilobyte(own):
    api, server = own
    await api.ask("first", **write(), claimant="me")
    with server.client() as redis, redis.monitor() as monitor:
        answer = await api.ask("second", **write(FILE), claimant="me", receipt=True)
        redis.echo("end")
        trips = []
        while (seen := monitor.next_command())["command"] != "ECHO end":
            trips += [] if seen["client_type"] == "lua" and trips else [[]]
            trips[-1].append(seen["command"])
        [trip] = [one for one in trips if answer["id"] in one[0] or "ci:second" in one[0]]
        assert len(trip) <= 25
        assert (answer.code, answer["claimed"], answer["needs_report"]) == (201, True, False)

        def used():
            return sum(redis.memory_usage(key, samples=0) or 0 for key in redis.scan_iter())

        before = used()
        for number in range(100):
            await api.ask(f"k{number}", **write(FILE), claimant="me")
        await followed(api.world)
        assert (used() - before) / 100 < 1300


@pytest.mark.parametrize(
    "fields",
    [
        {"claimant": "me"},
        {"claimant": "me", "timeout": 60, "session": "s", "retried_by": "UBEN"},
        {"timeout": 60, "details": {"host": "db"}, "purpose": "Tidy up."},
    ],
)
async def test_the_first_answer_says_what_a_later_one_does(api, fields):
    await api.start(POLICY)
    first = await api.ask(**write(FILE), **fields)
    assert first["claimed"] == ("claimant" in fields)
    assert first.body | {"claimed": False} == (await api.read(first)).body
    assert (await api.ask(**write(FILE), **fields))["id"] == first["id"]


async def test_a_key_runs_once_on_any_replica(api, world):
    await api.start(POLICY)
    await api.start(POLICY)
    asks = (api.ask(**write(FILE), claimant=f"c{n}", replica=n % 2) for n in range(10))
    answers = await asyncio.gather(*asks)
    [winner] = [f"c{n}" for n, answer in enumerate(answers) if answer["claimed"]]
    assert {(answer["id"], answer["status"]) for answer in answers} == {
        (answers[0]["id"], "running")
    }
    assert (await api.ask(**write(FILE), claimant=winner))["claimed"]
    assert (await api.ask(**write(FILE + "!"))).error == (409, "conflict", "arguments")
    assert (await api.ask(tool="deploy")).error == (409, "conflict", "tool")
    await api.ask("asked", tool="deploy")
    assert (await api.ask("asked", **write())).error == (409, "conflict", "tool")
    assert (await api.read(answers[0], caller="other")).code == 404
    assert len(await world.events("request.allowed")) == 1


async def test_a_key_has_the_digests_that_earlier_versions_stored(api, world):
    """Or a retry after an upgrade is told to use a new key, under which it runs again."""
    await api.start(POLICY, env={"NODGATE_SIGNING_KEY": "a key of twenty characters"})
    name = f"quiet:{(await api.ask(**write(), claimant='me'))['id']}"
    stored = json.loads((await world.store.call("GET", name)).partition(" ")[2])
    assert stored["digests"] == "223313d21eb85b58c6c09eaac9dac34e00401c35600a7108c1bcb3e7"


async def test_a_retry_is_known_after_a_change_of_the_signing_key(api, world):
    await api.start(POLICY, env={"NODGATE_SIGNING_KEY": "a" * 20})
    first = await api.ask(**write(), claimant="me")
    await api.start(POLICY, env={"NODGATE_SIGNING_KEY": "b" * 20, "NODGATE_OLD_KEYS": "a" * 20})
    retry = await api.ask(**write(), claimant="another")
    assert (retry.code, retry["id"], retry["claimed"]) == (200, first["id"], False)
    assert (await api.ask(**write("x = 2"), claimant="another")).code == 409


async def test_it_is_in_no_list_but_in_the_report_and_the_replay(api, world, capsys):
    await api.start(POLICY)
    failed = await api.ask("a", **write("hello!"), label="l", claimant="job-1")
    await api.report(failed, "failed", outcome="disk full")
    await api.ask("b", **write(FILE), claimant="job-1")
    for query in ("", "?label=l", "?status=running"):
        assert (await api.call("GET", f"/v1/requests{query}"))["requests"] == []
    assert "cart.py" not in (await history(world, "ana")).shown
    assert not api.cards()
    rows, _ = await report_of(world, capsys)
    assert [(row["decision"], row["how"], row["outcome"], row["result"]) for row in rows] == [
        ("approved", "rule", "failed", "disk full"),
        ("approved", "rule", "approved", ""),
    ]
    assert (rows[0]["arguments"]["content"], rows[0]["requesters"][0]["id"]) == ("hello!", "UANA")
    rows, warning = await report_of(world, capsys, where='args.content.endsWith("!")')
    assert (len(rows), "only a digest" in warning) == (1, True)
    first, long = [past async for past in past_requests(world.store, None)]
    assert replay(first, parse_policy(DENYING))[1] == ["allow -> deny"]
    with pytest.raises(NotJudgedError, match="only a digest"):
        replay(long, parse_policy(DENYING))


async def test_the_steps_work_one_by_one(api, world, receiver):
    await api.start(POLICY, env=receiver.env)
    asked = await api.ask(**write())
    assert (await receiver.got(1))[0]["data"] == asked.body == (await api.read(asked)).body
    assert (await api.report(asked, "running"))["claimed"]
    assert (await api.report(asked, "running", "job-2")).code == 409
    assert (await api.report(asked, "done"))["status"] == "done"
    cancelled = await api.ask("b", **write())
    await api.call("POST", f"/v1/requests/{cancelled['id']}/cancel", {"reason": "No need."})
    assert (await api.read(cancelled))["decision"]["reason"] == "No need."
    assert not (await api.ask("b", **write(), claimant="me"))["claimed"]
    late, silent = (
        await api.ask("c", **write(), timeout=60),
        await api.ask("d", **write(), claimant="me"),
    )
    await world.advance(hours=2)
    assert [(await api.read(one))["status"] for one in (late, silent)] == ["expired", "unknown"]
    assert (await api.report(late, "ran_anyway"))["ran_anyway"]
    await world.until(lambda: any("Ran anyway" in m.shown for m in world.slack.all_messages()))


async def test_a_pause_holds_it_though_the_replica_has_not_seen_the_pause(api, world):
    await api.start(POLICY)
    early = await api.ask("early", **write())
    await world.command("ada", "pause")
    await api.start(POLICY)
    held = await api.ask(**write(), claimant="job-1", replica=0)
    assert (held["status"], held["claimed"]) == ("paused", False)
    assert (await api.report(early, "running")).error[1] == "paused"
    await world.command("ada", "resume")
    assert (await api.ask(**write(), claimant="job-1"))["claimed"]


async def test_a_pause_that_waits_to_be_judged_holds_it(api, world):
    await api.start(POLICY)
    await api.ask("early", **write())
    veto = ("version", 1, "format", 3, "json", '{"id":"all","tags":["t"]}')
    await world.store.call("HSET", "unjudged:all", *veto)
    assert not (await api.ask(**write(), claimant="me"))["claimed"]
    await world.store.call("DEL", "unjudged:all")


async def test_one_whose_claim_may_be_lost_never_starts(own):
    api, server = own
    asked = await api.ask(**write())
    with server.client() as redis:
        backup = {key: redis.get(key) for key in redis.keys("*quiet:*")}
        assert (await api.report(asked, "running"))["claimed"]
        redis.mset(backup | dict.fromkeys(redis.keys("*writes:*"), 0))
    again = await api.ask(**write(), claimant="job-2")
    assert (again["status"], again["claimed"]) == ("unknown", False)


async def test_a_new_deny_stops_what_it_may_cover(api, world):
    await api.start(POLICY)
    texts = ("fine", "bad!", FILE + "!")
    asked = [await api.ask(f"k{n}", **write(text)) for n, text in enumerate(texts)]
    await world.kill()
    await api.start(DENYING)
    assert [(await api.report(one, "running")).code for one in asked] == [200, 409, 409]


async def test_a_secret_is_stored_nowhere(own):
    api, server = own
    iban = "DE89370400440532013000"
    arguments = {"iban": iban, "content": f"pay {iban} {FILE}"}
    asked = await api.ask(**write(arguments=arguments), details={"to": iban}, claimant="job-1")
    await api.report(asked, "failed", outcome=f"{iban} is closed")
    with server.client() as redis:
        values = [redis.get(key) for key in redis.keys("*quiet:*") + redis.keys("*payload:*")]
    assert ("[masked]" in str(values), iban[:8] in str(values)) == (True, False)


async def test_a_large_call_passes_only_if_a_rule_allows_it(api, world):
    await api.start(POLICY)
    large = write("x = 1\n" * 60_000, claimant="me")
    assert (await api.ask("a", **large))["claimed"]
    shown = await api.ask("b", **large | {"tool": "Upload"})
    assert shown["claimed"]
    assert "360000 bytes" in (await api.card(shown)).shown
    assert (await api.ask("b", **large | {"tool": "Upload"})).code == 200
    assert (await api.ask("c", **large | {"tool": "deploy"})).error == (422, "invalid", "arguments")


async def test_their_events_may_go_sooner_and_the_key_still_runs_once(api, world):
    env = {"NODGATE_QUIET_RETENTION": "1d"}
    await api.start(POLICY, env=env, quiet_retention=timedelta(days=1))
    await api.ask("a", **write(), claimant="me")
    await api.ask("b", tool="Upload")
    await followed(world)
    await world.kill()
    await world.store.advance(timedelta(days=2))
    await api.start(POLICY, env=env, quiet_retention=timedelta(days=1))

    async def is_trimmed():
        return not await world.events("request.allowed")

    await world.eventually(is_trimmed)
    assert len(await world.events("request.opened")) == 1
    assert (await verify(world.store, [world.slack.bot_token])).intact
    again = await api.ask("a", **write(), claimant="another")
    assert (again.code, again["claimed"], again["arguments"]) == (200, False, {})


async def test_the_admins_hear_once_that_redis_is_nearly_full(own):
    api, server = own
    world = api.world
    await api.start(POLICY)
    with server.client() as redis:
        redis.setrange("ballast", 30_000_000, "x")
        redis.config_set("maxmemory", int(redis.info("memory")["used_memory"] / 0.86))
    [told] = await world.until(lambda: world.slack.all_messages())
    assert "% full" in told.shown
    await world.settle()
    assert len(await world.events("store.nearly_full")) == 1
