import gc
import os
import secrets
from contextlib import AsyncExitStack, ExitStack
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, settings

from nodgate.commands.requester import _CI_ACCOUNTS, _CI_ADDRESSES
from store.database import Store
from store.redis.connection import Connection
from tests.support.redis_server import RedisServer
from tests.support.world import World

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
_OURS = ("SLACK_", "NODGATE_", "REDIS_URL", "OPENAI_", "AZURE_OPENAI_", "HOST", "PORT")
_OURS += (*_CI_ADDRESSES, *_CI_ACCOUNTS)
_START_PROCESSES = (
    *("tests/cli/", "tests/api/test_mcp_", "tests/api/test_network", "tests/stories/test_erasing"),
    *("tests/framework/test_end_to_end", "tests/framework/test_hosted"),
)
"""The folders and files that are slow as a whole."""


def pytest_configure():
    """Collect garbage less often. Imports make millions of objects that never become any."""
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


def pytest_itemcollected(item):
    has_browser = "page" in item.fixturenames
    if has_browser or item.nodeid.startswith(_START_PROCESSES):
        item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _unskipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _unskipped((yield))


def _unskipped(report):
    """Under CI a skip is a failure, so that a missing program cannot pass in silence."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI skips nothing. {report.longrepr[-1]}"
    return report


def _is_proxy(name):
    """Slack's SDK ignores NO_PROXY, and would send loopback calls there."""
    return name.lower().endswith("_proxy")


@pytest.fixture(autouse=True)
def _no_real_services(monkeypatch):
    for name in [name for name in os.environ if name.startswith(_OURS) or _is_proxy(name)]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis")).start()
    yield server
    server.kill()


@pytest.fixture
async def store(redis_server):
    """An empty namespace."""
    opened = Store(Connection.to(redis_server.url), secrets.token_hex(4))
    await opened.open()
    yield opened
    await opened.connection.close()


@pytest.fixture
async def world(redis_server, tmp_path, monkeypatch):
    """A workspace and an empty namespace. The test starts the bot, with `world.start`."""
    monkeypatch.setenv("EFFECTS", str(tmp_path / "effects"))
    monkeypatch.setattr("bot.requests.steps.UPDATE_DELAY", timedelta(milliseconds=20))
    async with World(redis_server.url, tmp_path) as made:
        yield made


@pytest.fixture
def keep():
    """Starts a Redis server, or a set of them, for the rest of the test."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
async def world_at(keep, tmp_path, monkeypatch):
    """Makes the test's world on a Redis of the test's own, which outlasts it."""
    monkeypatch.setenv("EFFECTS", str(tmp_path / "effects"))
    async with AsyncExitStack() as stack:
        yield lambda url: stack.enter_async_context(World(url, tmp_path))
