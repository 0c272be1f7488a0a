"""Downloads follow redirects, but take the token to no other server."""

from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from slack_sdk.web.async_client import AsyncWebClient

from bot.thread_reader import UnreadableError
from handlers.slack.conversations import SlackThreads
from store.records.messages import SharedFile


async def test_a_redirect_is_followed_only_within_slack():
    visits = []

    async def serve(request):
        visits.append((request.url.port, request.headers.get("Authorization")))
        if to := request.query.get("to"):
            raise web.HTTPFound(to)
        return web.Response(text="the log")

    def server():
        app = web.Application()
        app.router.add_get("/file", serve)
        return TestServer(app, host="127.0.0.1")

    async with server() as slack, server() as other, aiohttp.ClientSession() as session:
        client = AsyncWebClient("xoxb-test", base_url=str(slack.make_url("/api/")), session=session)
        reader = SlackThreads(SimpleNamespace(client=client))

        def redirected(to):
            return SharedFile(id="F1", url=str(slack.make_url("/file").with_query(to=to)))

        assert (await reader.download(redirected("/file"), most=100)).data == b"the log"
        with pytest.raises(UnreadableError, match="its own file host"):
            await reader.download(redirected(str(other.make_url("/file"))), most=100)
        with pytest.raises(UnreadableError, match="larger than Slack said"):
            await reader.download(redirected("/file"), most=3)
        assert set(visits) == {(slack.port, "Bearer xoxb-test")}
