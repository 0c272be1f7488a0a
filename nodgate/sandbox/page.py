"""The browser page: its files, and the requests by which it looks and acts as a person."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import Base64Bytes, BaseModel, Field, ValidationError

from nodgate.sandbox.api import WebApi
from nodgate.sandbox.chat import POST_TEXT
from nodgate.sandbox.errors import SandboxError
from nodgate.sandbox.layout import Json
from nodgate.sandbox.markup import Mrkdwn
from nodgate.sandbox.model import Message, Reply, Suggestion, Tip, View
from nodgate.sandbox.screen import IMAGE_TYPES, Screens, button_key, is_text

STATIC = Path(__file__).with_name("static")
TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# The clock and the effects can change without the sandbox knowing.
REFRESH = timedelta(seconds=3)


class Upload(BaseModel):
    """A file that the reader attaches."""

    name: str = Field(min_length=1)
    content: Base64Bytes


class Act(BaseModel):
    """What the page sends. Each act reads the fields that it needs."""

    person: str = ""
    channel: str = ""
    thread: str | None = None
    text: str = ""
    message: str = ""
    view: str = ""
    button: list[str] = []
    entered: dict[str, str | list[str]] = {}
    minutes: int = Field(0, ge=0, le=366 * 24 * 60)
    since: int = -1
    files: list[Upload] = []


_Acting = Callable[[Act], Awaitable[Json | None]]


class Page(WebApi):
    """A workspace with a page. The page leaves out whatever is not set here."""

    def __init__(self, manifest: Json, now: Callable[[], datetime] | None = None) -> None:
        super().__init__(manifest, now)
        self.suggestions: list[Suggestion] = []
        self.banner = ""
        self.on_advance: Callable[[timedelta], Awaitable[None]] | None = None
        self.on_restart: Callable[[], Awaitable[None]] | None = None
        self.effects: Callable[[], dict[str, list[str]]] | None = None
        self.tip: Callable[[str, str | None], Awaitable[Tip]] | None = None
        """Given the reader's handle, and the thread that they have open."""
        self._screens = Screens(self)

    def page_routes(self) -> list[web.RouteDef]:
        acts: dict[str, _Acting] = {
            "wait": self._wait,
            "look": self._look,
            "type": self._type,
            "suggest": self._suggest,
            "typed": self._typed,
            "edit": self._edit,
            "delete": self._delete,
            "press": self._press,
            "stop": self._press_stop,
            "submit": self._submit,
            "close": self._close,
            "home": self._home,
            "advance": self._advance,
            "restart": self._restart,
        }
        return [
            web.get("/", _file(STATIC / "index.html")),
            web.get("/archives/{channel}", _file(STATIC / "index.html")),
            web.get("/archives/{channel}/{message}", _file(STATIC / "index.html")),
            web.get("/files/{owner}/{id}/{name:.+}", self._open_file),
            *(
                web.get(f"/static/{path.name}", _file(path))
                for path in STATIC.iterdir()
                if path.suffix in TYPES
            ),
            *(web.post(f"/page/{name}", _endpoint(act)) for name, act in acts.items()),
        ]

    async def _open_file(self, request: web.Request) -> web.Response:
        """Serve a file's permalink. Only images and text open in the browser, so no script runs."""
        file = self.files.get(request.match_info["id"])
        if file is None or not file.channels:
            raise web.HTTPNotFound(text="No such file was shared here.")
        kind = file.mimetype if file.mimetype in IMAGE_TYPES else "application/octet-stream"
        kind = "text/plain; charset=utf-8" if is_text(file) else kind
        return web.Response(body=file.content, headers=HEADERS | {"Content-Type": kind})

    async def _wait(self, act: Act) -> None:
        if act.since == self.version:
            await self.next_change(REFRESH.total_seconds())

    async def _look(self, act: Act) -> Json:
        screen = self._screens.look(act.person, act.channel, act.thread)
        screen["version"] = self.version
        if self.tip and screen["me"]:
            screen["tip"] = asdict(await self.tip(screen["me"], screen["thread"]))
        return screen | {
            "now": self.now().timestamp(),
            "zone": self.people[screen["me"]].time_zone if screen["me"] else "UTC",
            "online": bool(self.transport.http_targets or self.transport.connections),
            "banner": self.banner,
            "commands": list(self.commands),
            "suggestions": [
                {key: getattr(each, key) for key in ("person", "channel", "text", "hint")}
                for each in self.suggestions
            ],
            "effects": self.effects() if self.effects else {},
            "canAdvance": self.on_advance is not None,
            "canRestart": self.on_restart is not None,
        }

    async def _suggest(self, act: Act) -> Json:
        prelude = next((each.prelude for each in self.suggestions if each.text == act.text), None)
        if prelude and (first := await prelude()):
            act.thread = first.ts
        return await self._type(act)

    async def _type(self, act: Act) -> Json:
        if act.text.startswith("/"):
            if act.thread:
                raise SandboxError("Commands do not work in threads. Type it in the channel.")
            return _acked(await self.command(act.person, act.text, act.channel))
        files = [self.add_file(each.name, each.content) for each in act.files]
        message = self.post_as(act.person, act.text, act.channel, act.thread, files=files)
        self.transport.in_background(self.send_events(self.events_for(message), about=message))
        direct = self.channels_by_id[message.channel].kind == "im"
        to_bot = direct or f"<@{self.bot.id}>" in message.text
        return {"thread": act.thread or (message.ts if to_bot else None)}

    def _own_message(self, act: Act) -> Message:
        person, channel = self._enter(act.person, act.channel)
        message = channel.by_ts.get(act.message)
        if message is None or message.author is not person:
            raise SandboxError("That is no message of yours, or it has just gone.")
        return message

    async def _typed(self, act: Act) -> Json:
        reader = Mrkdwn(self.names, bare_names=False, bare_urls=False, styled=False)
        return {"text": reader.read(self._own_message(act).text)[0].shown}

    async def _edit(self, act: Act) -> None:
        if not 0 < len(act.text.strip()) <= POST_TEXT:
            raise SandboxError(f"A message has 1 to {POST_TEXT:,} characters.")
        await self.edit(self._own_message(act), act.text)

    async def _delete(self, act: Act) -> None:
        self.delete(self._own_message(act))

    async def _press(self, act: Act) -> Json:
        on: Message | View | None = self.views_by_id.get(act.view)
        if not act.view:
            self._enter(act.person, act.channel)
            private = (each for each in self.ephemerals(act.person) if each.ts == act.message)
            on = self.channel(act.channel).by_ts.get(act.message) or next(private, None)
        blocks = on.layout() if on else []
        keys = [button_key(block, button) for block in blocks for button in block.buttons]
        if on is None or act.button not in keys:
            raise SandboxError("That button has just gone.")
        label = act.button[-1]
        nth = [key for key in keys if key[-1] == label].index(act.button)
        return _acked(await self.press(act.person, on, label, nth))

    async def _press_stop(self, act: Act) -> None:
        if not (root := self.channel(act.channel, act.person).by_ts.get(act.thread or "")):
            raise SandboxError("That thread has just gone.")
        await self.press_stop(act.person, root)

    async def _submit(self, act: Act) -> Json:
        reply = await self.submit(act.person, dict(act.entered))
        return {"errors": reply.errors} if reply.errors else _acked(reply)

    async def _close(self, act: Act) -> None:
        await self.close_modal(act.person)

    async def _home(self, act: Act) -> None:
        await self.open_home(act.person)

    async def _advance(self, act: Act) -> None:
        if self.on_advance is None:
            raise SandboxError("This workspace's clock cannot be moved.")
        await self.on_advance(timedelta(minutes=act.minutes))
        self.changed()

    async def _restart(self, _: Act) -> None:
        if self.on_restart is None:
            raise SandboxError("This bot cannot be restarted from here.")
        await self.on_restart()
        self.changed()


def _acked(reply: Reply) -> Json:
    if not reply.acked:
        raise SandboxError("The app did not answer in time. Try again.")
    return {}


def _file(path: Path) -> Handler:
    async def serve(_: web.Request) -> web.FileResponse:
        kind = f"{TYPES[path.suffix]}; charset=utf-8"
        return web.FileResponse(path, headers=HEADERS | {"Content-Type": kind})

    return serve


def _endpoint(act: _Acting) -> Handler:
    async def serve(request: web.Request) -> web.Response:
        # Another site's form cannot send this type.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.")
        try:
            sent = Act.model_validate_json(await request.read())
        except ValidationError as error:
            problem = f"The page's request is malformed: {error.errors()[0]['msg']}."
            return web.json_response({"problem": problem}, status=400, headers=HEADERS)
        try:
            return web.json_response(await act(sent) or {}, headers=HEADERS)
        except SandboxError as error:
            return web.json_response({"problem": str(error)}, headers=HEADERS)

    return serve
