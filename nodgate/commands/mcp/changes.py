"""Tells clients what changed on the server: its lists, and the resources that they subscribe to.

An old client or server uses `resources/subscribe` and plain notifications, and a new one a
`subscriptions/listen` stream. Either side of the gate may be of either era.
"""

import asyncio
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import mcp_types
import structlog
from fastmcp import Client, FastMCP
from mcp import MCPError, ServerSession
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

log = structlog.get_logger()
MAX_SESSIONS = 1000
"""The SDK does not say when a session ends, so the idlest are forgotten beyond this many."""
_TO_SUBSCRIBE = timedelta(minutes=1)
_TO_LISTEN_AGAIN = timedelta(seconds=1)

Change = (
    mcp_types.ResourceUpdatedNotification
    | mcp_types.ResourceListChangedNotification
    | mcp_types.ToolListChangedNotification
    | mcp_types.PromptListChangedNotification
)


@dataclass
class Subscriber:
    through: ServerSession | FastMCP[Any]
    """An old client's session, or the proxy, which serves the streams of new clients."""
    uris: set[str] = field(default_factory=set)

    def wants(self, change: Change) -> bool:
        if isinstance(change, mcp_types.ResourceUpdatedNotification):
            return change.params.uri.startswith(tuple(self.uris))  # It may name a part of one.
        return True


class Changes:
    """The subscribers that share a connection to the server. They outlast its replacement."""

    def __init__(self) -> None:
        self.subscribers: dict[str, Subscriber] = {}
        self.client: Client[Any] | None = None
        self._asked_on: Client[Any] | None = None
        self._asked: dict[str, MCPError | None] = {}
        """The URIs that the server was asked for, each with its refusal if there was one."""
        self._stream: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._lock = asyncio.Lock()

    def remember(self, name: str, session: ServerSession) -> Subscriber:
        """Note that an old client's session is in use."""
        subscriber = self.subscribers.pop(name, None) or Subscriber(session)
        sessions = {
            key: one
            for key, one in self.subscribers.items()
            if not isinstance(one.through, FastMCP)
        }
        if len(sessions) >= MAX_SESSIONS:
            del self.subscribers[min(sessions, key=lambda key: bool(sessions[key].uris))]
        self.subscribers[name] = subscriber
        return subscriber

    async def deliver(self, message: object) -> None:
        """Take any notification from the server, and pass it on if it is a change."""
        if isinstance(message, Change):
            if message.params and message.params.meta:  # It names our stream, not the client's.
                message.params.meta.pop(SUBSCRIPTION_ID_META_KEY, None)
            ways = {one.through for one in self.subscribers.values() if one.wants(message)}
            await asyncio.gather(*(_send(message, way) for way in ways))

    def refusal(self, uri: str) -> MCPError | None:
        return self._asked.get(uri)

    async def update(self) -> None:
        """Make the server's subscriptions those that the subscribers have now."""
        async with self._lock:
            if not (client := self.client) or not client.is_connected():
                return
            if client is not self._asked_on:
                self._stop_stream()
                self._asked_on, self._asked = client, {}
            uris = {uri for one in self.subscribers.values() for uri in one.uris}
            if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                await self._update_stream(client, uris)
            else:
                await self._update_session(client, uris)

    def update_soon(self) -> None:
        """The same, for a request that must not wait for it or fail by it."""

        async def update() -> None:
            try:
                await asyncio.wait_for(self.update(), _TO_SUBSCRIBE.total_seconds())
            except Exception as error:
                log.warning("mcp.not_subscribed", cause=str(error))

        self._keep(asyncio.create_task(update()))

    async def close(self) -> None:
        self.client = None
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _update_session(self, client: Client[Any], uris: set[str]) -> None:
        for uri in uris - self._asked.keys():
            params = mcp_types.SubscribeRequestParams(uri=uri)
            self._asked[uri] = await _refusal_of(client, mcp_types.SubscribeRequest(params=params))
        for uri in self._asked.keys() - uris:
            if not self._asked.pop(uri):
                ending = mcp_types.UnsubscribeRequestParams(uri=uri)
                await _refusal_of(client, mcp_types.UnsubscribeRequest(params=ending))

    async def _update_stream(self, client: Client[Any], uris: set[str]) -> None:
        if not self.subscribers or not _announces_changes(client):
            self._stop_stream()
        elif not self._stream or self._stream.done() or uris != self._asked.keys():
            # The old stream ends only when the new one is open, so that nothing falls between.
            opened: asyncio.Future[None] = asyncio.Future()
            stream = self._keep(asyncio.create_task(_listen(client, uris, opened)))
            try:
                await opened
            except BaseException:
                stream.cancel()
                raise
            self._stop_stream()
            self._stream, self._asked = stream, dict.fromkeys(uris)

    def _stop_stream(self) -> None:
        if self._stream:
            self._stream.cancel()
        self._stream = None

    def _keep(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def takes_subscriptions(client: Client[Any]) -> bool:
    offers = client.session.server_capabilities
    return bool(offers and offers.resources and offers.resources.subscribe)


def _announces_changes(client: Client[Any]) -> bool:
    offers = client.session.server_capabilities
    lists = (offers.tools, offers.prompts, offers.resources) if offers else ()
    return takes_subscriptions(client) or any(one and one.list_changed for one in lists)


async def _refusal_of(client: Client[Any], request: mcp_types.ClientRequest) -> MCPError | None:
    try:
        await client.session.send_request(request, mcp_types.EmptyResult)
    except MCPError as error:
        return error
    return None


async def _listen(client: Client[Any], uris: set[str], opened: asyncio.Future[None]) -> None:
    """Keep a stream open. The SDK hands what arrives on it to `Changes.deliver` as well."""
    try:
        while True:
            async with client.listen(
                tools_list_changed=True,
                prompts_list_changed=True,
                resources_list_changed=True,
                resource_subscriptions=sorted(uris),
            ) as events:
                if not opened.done():
                    opened.set_result(None)
                try:
                    async for _ in events:
                        pass
                    return
                except SubscriptionLost:
                    await asyncio.sleep(_TO_LISTEN_AGAIN.total_seconds())
    except Exception as error:
        if opened.done():
            log.warning("mcp.not_subscribed", cause=str(error))
        else:
            opened.set_exception(error)


async def _send(change: Change, through: ServerSession | FastMCP[Any]) -> None:
    if not isinstance(through, FastMCP):
        await through.send_notification(change)
    elif isinstance(change, mcp_types.ResourceUpdatedNotification):
        await through.notify_resource_updated(change.params.uri)
    elif isinstance(change, mcp_types.ResourceListChangedNotification):
        await through.notify_resources_changed()
    elif isinstance(change, mcp_types.ToolListChangedNotification):
        await through.notify_tools_changed()
    else:
        await through.notify_prompts_changed()
