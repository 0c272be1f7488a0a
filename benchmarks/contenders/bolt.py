"""Bolt alone: it acknowledges a press, and neither stores nor does anything."""

import os

from aiohttp import web
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

slack = AsyncWebClient(os.environ["SLACK_BOT_TOKEN"], os.environ["SLACK_API_URL"])
app = AsyncApp(client=slack, process_before_response=True)


@app.action("approve")
async def acknowledge(ack):
    await ack()


where = {"host": "127.0.0.1", "port": int(os.environ["PORT"])}
web.run_app(app.web_app(), **where, access_log=None, backlog=1024)
