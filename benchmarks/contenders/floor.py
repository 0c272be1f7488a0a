"""The floor: Bolt, Redis and the framework, with no guard of any kind. Never use it."""

import json
import os

import aiohttp
from agent import agent
from agent_framework import AgentSession, Content, Message
from aiohttp import web
from redis.asyncio import BlockingConnectionPool, Redis
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient


async def build():
    redis = Redis.from_pool(BlockingConnectionPool.from_url(os.environ["REDIS_URL"]))
    slack = AsyncWebClient(
        os.environ["SLACK_BOT_TOKEN"], os.environ["SLACK_API_URL"], session=aiohttp.ClientSession()
    )
    app = AsyncApp(client=slack)

    @app.event("app_mention")
    async def ask(event):
        session, ts = agent.create_session(), event["ts"]
        [request] = (await agent.run(event["text"], session=session)).user_input_requests
        await redis.set(ts, json.dumps([session.to_dict(), request.to_dict()]))
        label = {"type": "plain_text", "text": "Approve"}
        button = {"type": "button", "text": label, "action_id": "approve", "value": ts}
        blocks = [{"type": "actions", "elements": [button]}]
        await slack.chat_postMessage(
            channel=event["channel"], thread_ts=ts, text=event["text"], blocks=blocks
        )

    @app.action("approve")
    async def resume(ack, action, body):
        await ack()
        ts, channel = action["value"], body["channel"]["id"]
        saved, request = json.loads(await redis.get(ts))
        session = AgentSession.from_dict(saved)
        yes = Content.from_dict(request).to_function_approval_response(True)
        response = await agent.run(Message("user", [yes]), session=session)
        await redis.set(ts, json.dumps([session.to_dict(), None]))
        await slack.chat_postMessage(channel=channel, thread_ts=ts, text=response.text)

    return app.web_app()


web.run_app(build(), host="127.0.0.1", port=int(os.environ["PORT"]), access_log=None, backlog=1024)
