"""The policy changes while the bot runs."""

import hashlib
import re
import signal

import pytest

from bot.requests import policy_versions
from store.errors import NodgateError
from tests.support.redis_server import RedisServer
from tests.support.world import POLICY, World

DENY = POLICY + "rules: [{tool: delete_branch, action: deny, reason: Frozen.}]\n"
ROTA = 'admins: UADA\ndefaults: {approvers: {call: "rota.py:who"}}\n'


def rota(user):
    return f"def who(request):\n    return {user!r}\n"


def in_force(world):
    return {replica.server.context.services.policy.version for replica in world.replicas}


async def wait_for(world, condition):
    """Let the files rest for as long as it takes."""

    async def after_a_while():
        await world.advance(seconds=1)
        return condition()

    await world.eventually(after_a_while)


async def taken_up(world, before):
    await wait_for(world, lambda: not in_force(world) & before)
    [version] = in_force(world)

    async def recorded():
        return (await policy_versions.load_state(world.store)).in_force == version

    await world.eventually(recorded)
    return version


def told(world, who="ada"):
    return [message.shown for message in world.slack.dms(who)]


async def test_every_replica_takes_up_a_new_deny_and_it_is_audited_once(world):
    await world.start()
    await world.start()
    waiting, before = await world.ask(), in_force(world)
    (world.folder / "new").write_text(DENY)
    (world.folder / "new").rename(world.folder / "approvals.yaml")
    version = await taken_up(world, before)
    assert "Frozen." in (await world.ask(name="other")).shown
    await world.press("ben", waiting, "Approve")
    assert "Frozen." in waiting.shown
    assert world.effects == []
    [event] = await world.events("policy.changed")
    assert event.details == {"version": version, "previous": before.pop()}


async def test_a_refused_policy_changes_nothing_and_the_admins_hear_once(world):
    (world.folder / "rota.py").write_text(rota("UBEN"))
    await world.start(ROTA)
    await world.start(ROTA)
    before = in_force(world)
    (world.folder / "rota.py").write_text(rota("UZED"))
    (world.folder / "approvals.yaml").write_text(ROTA + "rules: [{tool: delete_brunch}]")
    await wait_for(world, lambda: world.logs.count('"policy.not_reloaded"') == 2 and told(world))
    await world.settle()
    [said] = told(world)
    assert 'approvals.yaml:3: the agent has no tool "delete_brunch". Did you mean' in said
    assert in_force(world) == before
    assert (await world.request(await world.ask())).routing.asked == ("UBEN",)
    assert "nodgate_policy_refused 1.0" in (await world.get("/metrics"))[1]

    (world.folder / "approvals.yaml").write_text(ROTA)
    await taken_up(world, before)
    assert (await world.request(await world.ask(name="other"))).routing.asked == ("UZED",)
    assert "nodgate_policy_refused 0.0" in (await world.get("/metrics"))[1]


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("rota.py", "raise SystemExit(1)", "yaml:2: Cannot load rota.py: SystemExit"),
        ("rota.py", "def whom(request): ...", "rota.py has no 'who'"),
        ("approvals.yaml", ROTA + 'talk: "@oncal"', "yaml:3: Slack knows no @oncal"),
        ("approvals.yaml", "", "the policy is empty"),
    ],
)
async def test_what_start_up_would_refuse_is_refused(world, name, text, problem):
    (world.folder / "rota.py").write_text(rota("UBEN"))
    await world.start(ROTA)
    before = in_force(world)
    (world.folder / name).write_text(text)
    await wait_for(world, lambda: told(world))
    assert problem in told(world)[0]
    assert in_force(world) == before


@pytest.mark.slow
async def test_a_policy_that_is_saved_while_redis_restarts_is_taken_up(tmp_path):
    with RedisServer(tmp_path / "redis", "--appendonly", "yes", "--appendfsync", "always") as redis:
        async with World(redis.url, tmp_path) as world:
            await world.start("admins: UADA\nrules: [{tool: delete_branch, action: allow}]")
            before = in_force(world)
            redis.kill()
            (tmp_path / "approvals.yaml").write_text(DENY)  # Its people must be looked up.
            await world.until(
                lambda: re.search("policy.(waits_for_redis|not_reloaded)", world.logs)
            )
            redis.start()
            await world.until(lambda: in_force(world) != before)
            assert "Frozen." in (await world.ask()).shown
            assert (world.effects, told(world)) == ([], [])


@pytest.mark.parametrize("fault", ["a missing group", "a function that cannot load"])
async def test_a_refused_policy_is_taken_up_once_its_fault_has_passed(world, fault):
    await world.start()
    before, ready = in_force(world), world.folder / "ready"
    (world.folder / "rota.py").write_text(f"open({str(ready)!r}).close()\n{rota('UBEN')}")
    changed = POLICY + 'talk: "@new"' if fault == "a missing group" else ROTA
    (world.folder / "approvals.yaml").write_text(changed)
    await wait_for(world, lambda: told(world))
    await world.advance(minutes=2)
    world.slack.add_group("new", ["ana"])
    ready.touch()
    await world.advance(minutes=2)
    await taken_up(world, before)
    assert len(told(world)) == 1


async def test_the_swap_of_a_symlink_brings_new_functions(world):
    for name, user in (("one", "UBEN"), ("two", "UZED")):
        (world.folder / name).mkdir()
        (world.folder / name / "rota.py").write_text(rota(user))
    (world.folder / "..data").symlink_to("one")
    (world.folder / "rota.py").symlink_to("..data/rota.py")
    await world.start(ROTA)
    before = in_force(world)
    (world.folder / "..tmp").symlink_to("two")
    (world.folder / "..tmp").rename(world.folder / "..data")
    await taken_up(world, before)
    assert (await world.request(await world.ask())).routing.asked == ("UZED",)


async def test_a_file_whose_writer_stalls_is_not_read(world):
    await world.start()
    before = in_force(world)
    with (world.folder / "approvals.yaml").open("w") as file:
        file.write("admins: UADA\nrules:\n  - {tool: delete_branch, action: allow}\n")
        file.flush()
        await wait_for(world, lambda: "policy.still_being_written" in world.logs)
        assert in_force(world) == before
        file.write("defaults: {expire: 1h}\n")
    await taken_up(world, before)
    assert len(await world.events("policy.changed")) == 1


async def test_the_command_and_the_metrics_show_replicas_that_differ(world):
    await world.start()
    [first] = in_force(world)
    assert f"{first} is in force on 1 replica" in (await world.command("ada", "policy")).shown
    assert first not in (await world.command("zed", "policy")).shown
    (world.folder / "other.yaml").write_text(DENY)
    await world.start(env={"NODGATE_POLICY": str(world.folder / "other.yaml")})
    _, metrics = await world.get("/metrics")
    screen = (await world.command("ada", "policy")).shown
    assert "Replicas differ" in screen
    assert "nodgate_policy_differs 1.0" in metrics
    for version in in_force(world):
        assert f"{version} on 1 replica" in screen
        assert f'nodgate_policy_replicas{{version="{version}"}} 1.0' in metrics


async def test_the_bot_starts_without_those_who_have_left_and_tells_the_admins_once(world):
    address = world.slack.people["ben"].email
    await world.start(f'admins: UADA\ndefaults: {{approvers: [{address}, "@finance", UCY]}}')
    assert told(world) == []
    world.slack.people["ben"].deleted = True
    del world.slack.groups["finance"]
    await world.restart()
    await world.start(**world._last)
    await world.settle()
    [said] = told(world)
    assert address in said
    assert "approvals.yaml:2: Slack knows no @finance" in said
    await world.press("cy", await world.ask(), "Approve")
    assert len(world.effects) == 1
    with pytest.raises(NodgateError, match="Slack knows no @finanse"):
        await world.restart(policy='admins: UADA\ndefaults: {approvers: "@finanse"}')


@pytest.mark.slow
async def test_sighup_reloads_and_each_version_can_be_printed(world):
    (world.folder / "rota.py").write_text(rota("UBEN"))
    bot = await world.start(ROTA, agent="tests/support/agent.py:build")
    first = (await policy_versions.load_state(world.store)).in_force

    async def logged(count):
        return world.logs.count('"policy.reloaded"') >= count

    bot.signal(signal.SIGHUP)
    await world.eventually(lambda: logged(1))  # Unchanged files are logged only after a signal.
    (world.folder / "approvals.yaml").write_text(DENY)
    bot.signal(signal.SIGHUP)
    await world.eventually(lambda: logged(2))
    assert "Frozen." in (await world.ask()).shown
    code, out, _ = await world.cli("policy", first[:8])
    assert (code, out.endswith(ROTA)) == (0, True)
    assert f"rota.py sha256:{hashlib.sha256(rota('UBEN').encode()).hexdigest()}" in out
