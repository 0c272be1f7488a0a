"""Servers that are old, or that forbid commands, as hosted ones do."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from store.errors import NodgateError
from store.redis import commands, durability
from store.redis.connection import Connection
from tests.support.recipes import recipe
from tests.support.redis_server import RedisServer, replicated
from tests.support.world import POLICY, ROOT

PAGE = "docs/reference/operations.md"
TRIED_APART = {"INFO", "CONFIG", "WAIT"}
TO_FIND_THE_SERVER = {"PING", "SENTINEL", "SHUTDOWN"}


def renamed_away(*names):
    return [word for name in names for word in ("--rename-command", name, "")]


async def problems(url):
    connection = Connection.to(url)
    try:
        await commands.require_all(connection, "{test}:")
        return await durability.examine(connection)
    finally:
        await connection.close()


def test_the_trials_are_the_commands_in_the_source(redis_server):
    words, erasing = set(), {ROOT / "store/rewriting.py", ROOT / "nodgate/commands/erase.py"}
    not_of_the_bot = {Path(commands.__file__), *erasing}
    for package in ("bot", "handlers", "nodgate", "store"):
        for file in {*(ROOT / package).rglob("*.py")} - not_of_the_bot:
            words.update(re.findall(r"""["']([A-Z]+)["']""", file.read_text("utf-8")))
    known = {name.upper() for name in redis_server.ask("COMMAND")}
    assert (words & known) - TRIED_APART - TO_FIND_THE_SERVER == set(commands.TRIALS)


async def test_the_bot_needs_nothing_but_what_is_tried(keep, tmp_path, world_at):
    server = keep(RedisServer(tmp_path / "redis"))
    allowed = [f"+{name}" for name in (*commands.TRIALS, *TRIED_APART)]
    server.ask("ACL", "SETUSER", "bot", "on", ">sesame", "~*", *allowed)
    world = await world_at(server.url)
    world.redis_url = server.url.replace("://", "://bot:sesame@")
    await world.start(env={"NODGATE_SLACK_LIMITS": "on"})
    await world.press("ben", await world.ask(), "Approve")
    await world.command("ben", "history old")
    await world.advance(days=400)
    assert len(world.effects) == 1
    with server.client() as client:
        refused = {entry["object"].partition("|")[0] for entry in client.acl_log()}
    assert refused <= {"client"}  # The driver tries to name itself.


async def test_each_forbidden_command_is_named(keep, tmp_path):
    server = keep(RedisServer(tmp_path / "redis"))
    url = server.url.replace("://", "://bot:sesame@")
    for name in commands.TRIALS:
        server.ask("ACL", "SETUSER", "bot", "on", ">sesame", "~*", "+@all", f"-{name}")
        with pytest.raises(NodgateError, match=f"refuses {name} "):
            await problems(url)
    with server.client() as client:
        assert all(client.ttl(key) > 0 for key in client.scan_iter())


@pytest.mark.slow
async def test_check_and_run_name_the_commands_that_were_renamed_away(keep, tmp_path, world):
    url = keep(RedisServer(tmp_path / "redis", *renamed_away("XTRIM", "TIME", "INFO"))).url
    (world.folder / "approvals.yaml").write_text(POLICY + "api_tools: deploy")
    for command in ("check", "run"):
        code, out, err = await world.cli(
            command, REDIS_URL=url, NODGATE_API_TOKENS="ci:" + "x" * 20
        )
        assert code == 1
        assert "Redis refuses XTRIM, TIME" in out + err


async def test_without_wait_a_server_with_replicas_is_refused(keep, tmp_path):
    primary, _ = keep(replicated(tmp_path, 1))
    alone = keep(RedisServer(tmp_path / "alone", *renamed_away("WAIT")))
    primary.ask("ACL", "SETUSER", "default", "-wait")
    urls = (primary.url, alone.url, f"{primary.url}?min_replicas=0")
    found = [[one.fatal for one in await problems(url) if "WAIT" in one.problem] for url in urls]
    assert found == [[True], [False], []]


async def test_the_oldest_version(redis_server, monkeypatch):
    for version in ("6.2.0", "7.0.15", "10.0.1", ""):
        commands.require_version(version)
    for version in ("6.0.14", "5.0.7", "6.1.240"):
        with pytest.raises(NodgateError, match=r"needs 6\.2"):
            commands.require_version(version)
    monkeypatch.setattr(commands, "OLDEST", "99.0")
    with pytest.raises(NodgateError, match=r"This is Redis \d"):
        await problems(redis_server.url)


@pytest.mark.slow
async def test_the_recipes_work_without_sync_and_acl(keep, tmp_path, world_at):
    rules = recipe(PAGE, "ACL SETUSER", {"ACL SETUSER": "user", "{nodgate}": "{*}"})
    (tmp_path / "users.acl").write_text(rules)
    options = ("--aclfile", str(tmp_path / "users.acl"), *renamed_away("SYNC", "PSYNC", "ACL"))
    old, new = (keep(RedisServer(tmp_path / name, *options)) for name in ("old", "new"))
    world = await world_at(old.url)
    world.redis_url = old.url.replace("://", "://nodgate:PASSWORD@")
    assert not [one for one in await problems(world.redis_url) if "WAIT" in one.problem]
    await world.start()
    card = await world.ask()
    await world.kill()

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    backup = recipe(PAGE, "scan_iter", {"{nodgate}": f"{{{world.namespace}}}"})
    for script, server in ((backup, old), (recipe(PAGE, "--pipe"), new)):
        env = os.environ | {"REDIS_URL": server.url, "PATH": path}
        subprocess.run(script, shell=True, check=True, cwd=tmp_path, env=env)  # noqa: ASYNC221
    await world.store.connection.close()
    world.store.connection = Connection.to(new.url)
    world.redis_url = new.url.replace("://", "://nodgate:PASSWORD@")
    await world.start()
    await world.settle()
    await world.press("ben", card, "Approve")
    assert len(world.effects) == 1
