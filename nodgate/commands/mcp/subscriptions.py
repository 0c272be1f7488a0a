"""The middleware that takes clients' subscriptions, which FastMCP's proxy does not pass on."""

import uuid
from typing import Any

import mcp_types
from fastmcp import Context
from fastmcp.server.dependencies import get_access_token
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from mcp import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from nodgate.commands.mcp.changes import Changes, Subscriber, takes_subscriptions
from nodgate.commands.mcp.upstream import Upstream


class Subscriptions(Middleware):
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream

    async def on_initialize(
        self,
        context: MiddlewareContext[mcp_types.InitializeRequest],
        call_next: CallNext[mcp_types.InitializeRequest, mcp_types.InitializeResult | None],
    ) -> mcp_types.InitializeResult | None:
        """Offer an old client subscriptions if the server does."""
        result = await call_next(context)
        server = self._upstream.changes().client
        if result and result.capabilities.resources and server and server.is_connected():
            result.capabilities.resources.subscribe = takes_subscriptions(server)
        return result

    async def on_request(
        self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]
    ) -> Any:
        request = context.fastmcp_context
        if not request or not request.request_context or context.method == "initialize":
            return await call_next(context)
        changes = self._upstream.changes()
        try:
            if request.request_context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                subscriber = changes.remember(request.session_id, request.session)
                if context.method in ("resources/subscribe", "resources/unsubscribe"):
                    return await self._subscribe(changes, subscriber, context)
                if context.method == "logging/setLevel":
                    await self._set_log_level(context)
            elif context.method == "subscriptions/listen":
                return await self._listen(changes, request, context, call_next)
            return await call_next(context)
        finally:
            changes.update_soon()  # Any request may have replaced the connection.

    async def _subscribe(
        self, changes: Changes, subscriber: Subscriber, context: MiddlewareContext[Any]
    ) -> mcp_types.EmptyResult:
        uri = mcp_types.SubscribeRequestParams.model_validate(context.message).uri
        async with await self._upstream.client() as server:
            if not takes_subscriptions(server):
                raise MCPError(mcp_types.METHOD_NOT_FOUND, "The server takes no subscriptions.")
            if context.method == "resources/subscribe":
                subscriber.uris.add(uri)
            else:
                subscriber.uris.discard(uri)
            await changes.update()
        if uri in subscriber.uris and (refusal := changes.refusal(uri)):
            subscriber.uris.discard(uri)
            raise refusal
        return mcp_types.EmptyResult()

    async def _set_log_level(self, context: MiddlewareContext[Any]) -> None:
        """Tell an old server the level, unless clients share it. The proxy filters either way."""
        if get_access_token():
            return
        params = mcp_types.SetLevelRequestParams.model_validate(context.message)
        async with await self._upstream.client() as server:
            offers = server.session.server_capabilities
            if (
                offers
                and offers.logging
                and server.protocol_version not in MODERN_PROTOCOL_VERSIONS
            ):
                await server.set_logging_level(params.level)

    async def _listen(
        self,
        changes: Changes,
        request: Context,
        context: MiddlewareContext[Any],
        call_next: CallNext[Any, Any],
    ) -> Any:
        """Subscribe for as long as the proxy serves the client's stream."""
        asked = mcp_types.SubscriptionsListenRequestParams.model_validate(context.message)
        name, uris = uuid.uuid4().hex, set(asked.notifications.resource_subscriptions or ())
        changes.subscribers[name] = Subscriber(request.fastmcp, uris)
        try:
            async with await self._upstream.client():
                await changes.update()
            return await call_next(context)
        finally:
            del changes.subscribers[name]
