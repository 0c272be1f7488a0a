"""A small workspace, and a real Bolt app to which each test adds its own listeners."""

from datetime import UTC, datetime

import pytest
from aiohttp import web
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from nodgate.manifest import manifest
from nodgate.sandbox import Sandbox
from tests.support.browser import page  # noqa: F401


class Clock:
    def __init__(self):
        self.time = datetime(2030, 3, 4, 9, 0, tzinfo=UTC)

    def __call__(self):
        return self.time


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def box(clock):
    box = Sandbox(manifest(), now=clock)
    box.add_person("ana", name="Ana Ruiz", title="Engineer")
    box.add_person("ben", name="Ben Okafor")
    box.add_person("cy", name="Cy Tanaka")
    box.add_group("oncall", ["ben", "cy"])
    box.add_channel("ops", ["ana", "ben"])
    await box.start()
    yield box
    await box.stop()


@pytest.fixture
def slack(box):
    return AsyncWebClient(box.bot_token, base_url=box.api_url, retry_handlers=[])


@pytest.fixture
async def connect(box, slack):
    """Start one more replica of an app, over "socket" or "http".

    Bolt hangs up if a pong takes half of `ping_interval`, which a busy machine can make it take.
    """
    closers = []

    async def connect(transport, ping_interval=600, **options):
        app = AsyncApp(client=slack, signing_secret=box.signing_secret, **options)
        if transport == "socket":
            before = box.connections
            handler = AsyncSocketModeHandler(app, box.app_token, ping_interval=ping_interval)
            closers.append(handler.close_async)
            await handler.connect_async()
            await box.until(lambda: box.connections > before)
        else:
            runner = web.AppRunner(app.web_app(), shutdown_timeout=0.1)
            closers.append(runner.cleanup)
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            box.http_targets.append(f"http://127.0.0.1:{runner.addresses[0][1]}/slack/events")
        return app

    box.echo = False
    yield connect
    for close in closers:
        await close()


@pytest.fixture(params=["socket", "http"])
async def app(request, connect):
    return await connect(request.param)
