from contextlib import AsyncExitStack, ExitStack

import pytest

from tests.world import World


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
