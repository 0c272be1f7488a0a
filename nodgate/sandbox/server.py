"""The sandbox as one server on loopback: the Web API, Socket Mode and the browser page."""

from aiohttp import web
from aiohttp.typedefs import Handler

from nodgate.sandbox.errors import SandboxError
from nodgate.sandbox.model import TEAM_ID
from nodgate.sandbox.page import Page
from nodgate.sandbox.transport import LOOPBACK


class Sandbox(Page):
    """A Slack workspace with one app installed from `manifest`.

    `now` is the workspace's clock: it dates messages and ages response URLs. Acks, triggers and
    signatures go by real time.
    """

    _runner: web.AppRunner | None = None

    @property
    def api_url(self) -> str:
        return f"{self.url}api/"

    @property
    def http_targets(self) -> list[str]:
        """Request URLs that take deliveries in turn. While empty, Socket Mode is used."""
        return self.transport.http_targets

    @http_targets.setter
    def http_targets(self, urls: list[str]) -> None:
        self.transport.http_targets = urls

    @property
    def connections(self) -> int:
        return len(self.transport.connections)

    async def start(self, port: int = 0) -> None:
        """Listen on 127.0.0.1; port 0 takes any free one. `url` then ends in a slash."""
        app = web.Application(
            middlewares=[_local_only, _caller_may_vanish], client_max_size=64 * 2**20
        )
        app.router.add_route("*", "/api/{method}", self.serve_method)
        app.router.add_post("/response/{id}", self.serve_response_url)
        app.router.add_post("/upload/v1/{id}", self.serve_upload)
        app.router.add_get(f"/files-pri/{TEAM_ID}-{{id}}/{{name:.+}}", self.serve_download)
        app.router.add_get("/link", self.transport.accept)
        app.add_routes(self.page_routes())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        except OSError as error:
            await runner.cleanup()
            raise SandboxError(f"Cannot listen on port {port}; choose another.") from error
        self._runner = runner
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/"
        self.transport.open()

    async def stop(self) -> None:
        runner, self._runner = self._runner, None
        await self.transport.close()
        if runner:
            self.changed()  # Ends the page's long polls, which would otherwise be cut off.
            await runner.cleanup()

    async def drop_sockets(self) -> None:
        """Close every Socket Mode connection from Slack's side."""
        await self.transport.drop_sockets()

    def mute_sockets(self) -> None:
        """Leave the present connections open, but send nothing on them, not even pongs."""
        for connection in self.transport.connections:
            connection.muted = True


@web.middleware
async def _local_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Keep out other sites that are open in the same browser, and names rebound to loopback."""
    origin = request.headers.get("Origin")
    try:
        local = request.url.host in LOOPBACK
    except ValueError:
        local = False
    if not local or origin not in (None, f"http://{request.host}"):
        raise web.HTTPForbidden(text="The sandbox answers only to its own page on this machine.")
    return await handler(request)


@web.middleware
async def _caller_may_vanish(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A killed app or a closed tab leaves half a request, for which aiohttp logs a traceback."""
    try:
        return await handler(request)
    except ConnectionError:
        if request.transport and not request.transport.is_closing():
            raise
        raise web.HTTPBadRequest from None
