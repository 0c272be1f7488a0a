"""The Procfile, a bot without an agent, and what can be said of the image without an engine."""

import asyncio
import json
import shlex
import subprocess
import tomllib

import pytest
from ruamel.yaml import YAML

from bot.limits import Limits
from bot.policy.loader import load_policy
from nodgate.settings import Settings
from store.errors import NodgateError
from store.redis import durability
from store.redis.connection import Connection
from tests.api.kit import ENV, POLICY, ended, read_until
from tests.support.redis_server import RedisServer, free_port
from tests.support.world import QUICK, ROOT, InProcess

ONLY_API = 'admins: UADA\napi_tools: deploy\ndefaults: {approvers: "@oncall"}\n'


@pytest.fixture
def tls_redis(tmp_path):
    """As Heroku's: TLS with a certificate of its own, and a password."""
    key, certificate, port = tmp_path / "key.pem", tmp_path / "cert.pem", free_port()
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=redis"
    subprocess.run(
        [*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    options = (
        *("--tls-port", str(port), "--tls-auth-clients", "no", "--requirepass", "sesame-sesame"),
        *("--tls-cert-file", str(certificate), "--tls-key-file", str(key)),
    )
    server = RedisServer(tmp_path / "redis", *options).start()
    yield f"rediss://:sesame-sesame@127.0.0.1:{port}"
    server.kill()


@pytest.mark.slow
async def test_the_procfile_serves_the_api_alone_on_port_with_tls_redis(api, world, job, tls_redis):
    (world.folder / "approvals.yaml").write_text(ONLY_API)
    port = free_port()
    env = world.environment() | ENV | {"HOST": "127.0.0.1", "PORT": str(port)}
    env["REDIS_URL"] = f"{tls_redis}?ssl_cert_reqs=none"
    honcho = await job("honcho", "-d", world.folder, "-f", ROOT / "Procfile", "start", "web", **env)
    try:
        assert '"agent": false' in await read_until(honcho.stdout, "server.ready")
        url = f"http://127.0.0.1:{port}"
        gate = "nodgate ask deploy --channel COPS --wait -- echo shipped".split()  # noqa: SIM905
        asking = await job(*gate, NODGATE_URL=url)
        await world.slack.press("ben", await api.card(), "Approve")
        assert (await ended(asking))[:2] == (0, "shipped\n")
    finally:
        honcho.terminate()
        _, out, _ = await ended(honcho)
    assert "web.1 stopped (rc=0)" in out


async def start_without_agent(world):
    (world.folder / "approvals.yaml").write_text(ONLY_API)
    settings = Settings(**{k.lower(): v for k, v in (world.environment() | ENV).items()})
    world.replicas.append(await InProcess().start(world, settings, None, Limits(**QUICK)))
    await world.until(lambda: world.slack.connections)


async def test_a_bot_without_an_agent_says_so(api, world):
    await start_without_agent(world)
    await world.say("ana", "hello")
    assert "This bot has no agent" in world.told("ana")
    assert "This bot has no agent" in (await api.send("hello"))["error"]["message"]


async def test_a_replica_that_lacks_its_agent_leaves_an_approval_for_one_that_has_it(api, world):
    await api.start()
    card = await world.ask()
    await world.kill()
    await start_without_agent(world)
    await world.slack.press("ben", card, "Approve")
    await world.until(lambda: "Approved, not run yet" in card.shown)
    await world.restart()
    await world.settle()
    assert len(world.effects) == 1


def test_a_missing_agent_is_an_error_unless_the_api_is_all_there_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "api.yaml").write_text(POLICY)
    (tmp_path / "chat.yaml").write_text("admins: UADA")
    tokens = {"nodgate_api_tokens": ENV["NODGATE_API_TOKENS"]}
    assert Settings(**tokens).agent_for(load_policy(tmp_path / "api.yaml")) is None
    cases = [
        ({}, "api.yaml", "set NODGATE_API_TOKENS"),
        (tokens, "chat.yaml", "There is no file"),
        (tokens | {"nodgate_agent": "agent.py:agent"}, "api.yaml", "There is no file"),
    ]
    for given, policy, message in cases:
        with pytest.raises(NodgateError, match=message):
            Settings(**given).agent_for(load_policy(tmp_path / policy))


async def test_stopping_answers_the_long_polls(api, world):
    await api.start()
    request = await api.ask()
    poll = asyncio.create_task(api.read(request, wait=200))
    await api.card(request)
    await world.settle()
    await world.kill()
    assert (await poll)["status"] == "pending"


def test_the_image_gets_the_packages_and_no_secrets_and_is_not_root():
    rules = [r for r in (ROOT / ".dockerignore").read_text().splitlines() if not r.startswith("#")]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {"pyproject.toml", "requirements-run.txt", project["project"]["readme"]}
    needed |= set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
    assert rules[0] == "*"
    assert needed <= {rule[1:] for rule in rules if rule.startswith("!")}
    last_stage = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    assert int(last_stage.partition("\nUSER ")[2].split()[0]) > 0


@pytest.mark.slow
async def test_the_images_health_check_tells_a_live_bot_from_none(api, world, job):
    port = str((await api.start()).server.port)
    line = (ROOT / "Dockerfile").read_text().partition("HEALTHCHECK")[2].splitlines()[0]
    check = json.loads(line.partition(" CMD ")[2])
    assert (await ended(await job(*check, PORT=port)))[0] == 0
    await world.kill()
    assert (await ended(await job(*check, PORT=port)))[0] == 1


async def test_the_compose_files_redis_is_durable(tmp_path):
    services = YAML(typ="safe").load(ROOT / "deploy/compose.yaml")["services"]
    server = RedisServer(tmp_path, *shlex.split(services["redis"]["command"])[1:]).start()
    connection = Connection.to(server.url)
    try:
        assert await durability.examine(connection) == []
    finally:
        await connection.close()
        server.kill()
