"""The Slack stand-in for benchmarks. Unlike the sandbox it checks nothing.

That keeps its share of the cores small, and lets a peer use any method or block.
"""

import asyncio
import hashlib
import hmac
import itertools
import json
import re
import socket
import time
from collections import Counter, defaultdict, namedtuple
from urllib.parse import urlencode, urlsplit

import aiohttp
from aiohttp import web

SECRET, TOKEN = "benchmark", "xoxb-benchmark"
NAME = re.compile(r"\bn\d+x\b")
FINISHED = re.compile(r"FINISHED (n\d+x)")


Press = namedtuple("Press", "json form")


class Workspace:
    def __init__(self):
        self.calls, self.last_call = Counter(), 0.0
        self._cards = defaultdict(asyncio.Future)
        self._replies = defaultdict(asyncio.Future)
        self._numbers = itertools.count(1)
        self.homes = asyncio.Queue()
        self.reminded = {}
        self._link, self._acks = asyncio.Future(), {}

    async def __aenter__(self):
        app = web.Application()
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_get("/api/socket/", self._listen)
        self._runner = web.AppRunner(app, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.api_url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/api/"
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        return self

    async def __aexit__(self, *_):
        await self.http.close()
        await self._runner.cleanup()

    def new_name(self):
        return f"n{next(self._numbers)}x"

    def _ts(self):
        # Today's, or the bot would take each mention for a late one, and read its thread.
        return f"{int(time.time())}.{next(self._numbers):06}"

    async def _api(self, request):
        method, text = request.match_info["method"], await request.text()
        self.calls[method] += 1
        self.last_call = now = time.monotonic()
        args = await self._arguments(request)
        answer = self._answer(method, args)
        channel, ts = args.get("channel", "C1"), answer["ts"]
        if method == "views.publish":
            self.homes.put_nowait(now)
        elif finished := FINISHED.search(text):
            _settle(self._replies[finished[1]], now)
        elif "Reminder" in text:
            self.reminded.setdefault(NAME.search(text)[0], time.time())
        elif channel[0] == "C" and method == "chat.postMessage" and '"Approve"' in text:
            _settle(self._cards[NAME.search(text)[0]], {**args, "ts": ts, "bot_id": "B1"})
        return web.json_response(answer)

    async def _arguments(self, request):
        text = await request.text()
        is_json = request.content_type == "application/json" and text
        return json.loads(text) if is_json else {**request.query, **await request.post()}

    def _user(self, id):
        return {"id": id, "team_id": "T1", "name": "someone", "profile": {}}

    def _answer(self, method, args):
        channel, ts = args.get("channel", "C1"), args.get("ts") or self._ts()
        user = self._user(args.get("user"))
        known = {"user_id": "UBOT", "bot_id": "B1", "team_id": "T1", "url": "http://127.0.0.1/"}
        if method == "conversations.info":
            channel = {"id": channel, "name": "bench"}
        elif channel[0] == "U":
            channel = f"D{channel}"
        reply = {"ok": True, "channel": channel, "ts": ts, "user": user, "messages": []}
        if method == "apps.connections.open":
            known["url"] = self.api_url.replace("http", "ws") + "socket/"
        return reply | known | {"members": [], "usergroups": []}

    async def _listen(self, request):
        link = web.WebSocketResponse()
        await link.prepare(request)
        if self._link.done():  # The bot has connected again.
            self._link = asyncio.Future()
        self._link.set_result(link)
        async for message in link:  # Whoever pressed may have given up on its ack.
            _settle(self._acks.pop(message.json()["envelope_id"]), time.monotonic())
        return link

    async def press_over_socket(self, _, press):
        """Returns the seconds until the ack."""
        link, id = await self._link, self._ts()
        acked = self._acks[id] = asyncio.Future()
        envelope = f'{{"type": "interactive", "envelope_id": "{id}", "payload": {press.json}}}'
        sent = time.monotonic()
        await link.send_str(envelope)
        return await asyncio.wait_for(acked, 30) - sent

    async def _send(self, url, body, kind):
        """Returns the seconds until the ack."""
        headers = _signed(body, kind)
        sent = time.monotonic()
        async with self.http.post(url, data=body, headers=headers) as response:
            answer = await response.text()
        if response.status != 200 or "could not confirm" in answer:
            raise RuntimeError(f"{url} answered {response.status}: {answer}")
        return time.monotonic() - sent

    async def event(self, bot, **event):
        body = {"type": "event_callback", "team_id": "T1", "api_app_id": "A1", "event": event}
        body["event_id"] = f"Ev{next(self._numbers)}"
        body |= {"event_time": int(time.time()), "is_ext_shared_channel": False}
        body["authorizations"] = [{"team_id": "T1", "user_id": "UBOT", "is_bot": True}]
        return await self._send(bot.events_url, json.dumps(body), "json")

    async def mention(self, bot, text, thread_ts=None, *, channel=None):
        """Returns the message's ts. By default, threads are spread over twenty channels."""
        ts = self._ts()
        channel = channel or f"C{int((thread_ts or ts)[-6:]) % 20}"
        where = {"channel": channel, "ts": ts, "event_ts": ts}
        where |= {"thread_ts": thread_ts} if thread_ts else {}
        await self.event(bot, type="app_mention", user="UANA", text=f"<@UBOT> {text}", **where)
        return ts

    async def ask(self, bot):
        """Have the bot ask to pay someone new. Returns their name and the card."""
        name = self.new_name()
        await self.mention(bot, f"pay {name}")
        card = await asyncio.wait_for(self._cards[name], 120)
        del self._cards[name]
        return name, card

    def press_of(self, card, user="UBEN"):
        block, button = next(
            (block, button) for block in card["blocks"] for button in _approve_buttons(block)
        )
        where = {"channel_id": card["channel"], "message_ts": card["ts"]}
        payload = {
            "type": "block_actions",
            "team": {"id": "T1"},
            "user": {"id": user, "team_id": "T1"},
            "channel": {"id": card["channel"]},
            "container": {"type": "message", "thread_ts": card.get("thread_ts"), **where},
            "message": card,
            "trigger_id": self._ts(),
            "response_url": f"{self.api_url}response_url?ts={card['ts']}",
            "actions": [{**button, "block_id": block.get("block_id")}],
        }
        text = json.dumps(payload)
        return Press(text, urlencode({"payload": text}))

    async def press(self, bot, press):
        """Press on a new connection. Returns the seconds until the ack.

        By hand, because an HTTP client opens all of a burst's connections before it sends, which
        is easier on the server, and because the client's own time would count as the bot's.
        """
        url, headers = urlsplit(bot.presses_url), _signed(press.form, "x-www-form-urlencoded")
        headers |= {"Host": url.netloc, "Content-Length": len(press.form)}
        lines = [f"POST {url.path} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items())]
        with socket.socket() as connection:
            sent = time.monotonic()
            connection.connect((url.hostname, url.port))
            connection.sendall("\r\n".join([*lines, "", press.form]).encode())
            connection.setblocking(False)
            answer = await asyncio.get_running_loop().sock_recv(connection, 4096)
            took = time.monotonic() - sent
        if not answer.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"{bot.presses_url} answered {answer}")
        return took

    async def command(self, bot, user):
        fields = {"command": "/approvals", "text": "", "user_id": user, "team_id": "T1"}
        fields |= {"channel_id": "C1", "trigger_id": self._ts(), "response_url": self.api_url}
        return await self._send(bot.events_url, urlencode(fields), "x-www-form-urlencoded")

    async def reply(self, name):
        """When the agent's last word on this name was posted."""
        posted = await asyncio.wait_for(self._replies[name], 120)
        del self._replies[name]
        return posted

    async def quiet(self, seconds=0.5):
        await asyncio.sleep(seconds)
        while (left := self.last_call + seconds - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)


def _signed(body, kind):
    stamp = str(int(time.time()))
    digest = hmac.new(SECRET.encode(), f"v0:{stamp}:{body}".encode(), hashlib.sha256)
    return {
        "Content-Type": f"application/{kind}",
        "X-Slack-Request-Timestamp": stamp,
        "X-Slack-Signature": f"v0={digest.hexdigest()}",
    }


def _settle(future, value):
    if not future.done():
        future.set_result(value)


def _approve_buttons(node):
    if isinstance(node, dict):
        if node.get("type") == "button" and node["text"]["text"] == "Approve":
            yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _approve_buttons(child)
