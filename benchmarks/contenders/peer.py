"""The peer: Agno's Slack interface with its SQLite store. It runs in a venv of its own."""

import json
import os
import time
import uuid
from dataclasses import dataclass
from functools import partialmethod

import uvicorn
from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.base import Model
from agno.models.response import ModelResponse
from agno.os import AgentOS
from agno.os.interfaces.slack import Slack
from agno.tools import tool
from slack_sdk.web.async_base_client import AsyncBaseClient
from slack_sdk.web.base_client import BaseClient


def redirected(client, original, *args, **kwargs):
    original(client, *args, **kwargs)
    client.base_url = os.environ["SLACK_API_URL"]


# Agno has no option for another Slack.
for kind in (BaseClient, AsyncBaseClient):
    kind.__init__ = partialmethod(redirected, kind.__init__)


@tool(requires_confirmation=True)
async def pay(to: str) -> str:
    """Pay someone."""
    started = time.monotonic()
    with open(os.environ["EFFECTS"], "a") as effects:  # noqa: ASYNC230
        effects.write(f"{to} {started}\n")
    return to


@dataclass
class Scripted(Model):
    id: str = "scripted"

    def invoke(self, messages, **_):
        name = messages[-1].content.rpartition("pay ")[2].split()[0]
        if messages[-1].role == "tool":
            return ModelResponse(role="assistant", content=f"FINISHED {name}")
        function = {"name": "pay", "arguments": json.dumps({"to": name})}
        calls = [{"id": uuid.uuid4().hex, "type": "function", "function": function}]
        return ModelResponse(role="assistant", tool_calls=calls)

    async def ainvoke(self, messages, **_):
        return self.invoke(messages)

    def invoke_stream(self, messages, **_):
        yield self.invoke(messages)

    async def ainvoke_stream(self, messages, **_):
        yield self.invoke(messages)

    def _parse_provider_response(self, response, **_):
        return response

    _parse_provider_response_delta = _parse_provider_response


agent = Agent(
    id="a", model=Scripted(), tools=[pay], db=SqliteDb(db_file="agno.db"), telemetry=False
)
slack = Slack(
    agent=agent,
    token=os.environ["SLACK_BOT_TOKEN"],
    signing_secret=os.environ["SLACK_SIGNING_SECRET"],
)
app = AgentOS(agents=[agent], interfaces=[slack], telemetry=False).get_app()
uvicorn.run(
    app,
    host="127.0.0.1",
    port=int(os.environ["PORT"]),
    log_level="warning",
    timeout_keep_alive=3600,
)
