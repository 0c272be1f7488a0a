"""A caller of the API, which holds every answer to docs/openapi.json, and a callback receiver."""

import asyncio
import base64
import json
import re
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from jsonschema import Draft202012Validator

from tests.support.world import ROOT, id_of

TOKENS = {"ci": "ci-0123456789abcdef", "other": "other-0123456789abcdef"}
ENV = {"NODGATE_API_TOKENS": ",".join(f"{name}:{token}" for name, token in TOKENS.items())}
SECRET = "whsec_" + base64.b64encode(b"a secret of thirty-two bytes....").decode()
POLICY = """
admins: [UADA]
api_tools: [deploy]
defaults:
  approvers: ["@oncall"]
  remind: never
  escalate:
    - {after: 30m, to: [ULEAD]}
  expire: 1d
rules:
  - tool: deploy
    when: has(args.env) && args.env == "staging"
    action: allow
  - tool: deploy
    when: has(args.env) && args.env == "moon"
    action: deny
    reason: Nothing is deployed there.
  - tool: "*"
    redact: iban
"""
GATES = """
admins: [UADA]
api_tools: [Bash, Read, "git_*", "bank_*"]
defaults: {approvers: "@oncall", remind: never, expire: 1d}
rules:
  - {tool: [Read, git_status, bank_variables], action: allow, quiet: true}
  - {tool: Bash, grant: 1h}
"""
"""For coding agents and MCP servers."""
OPENAPI = json.loads((ROOT / "docs/openapi.json").read_text())


def conforms(value, described):
    schema = described["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": OPENAPI["components"]}).validate(value)


def hold_to_description(method, path, status, body):
    for template, methods in OPENAPI["paths"].items():
        pattern = template.replace("{id}", "[^/]+").replace("{key}", ".+")
        if re.fullmatch(pattern, path.partition("?")[0]) and method.lower() in methods:
            described = methods[method.lower()]["responses"][str(status)]
            if "$ref" in described:
                described = OPENAPI["components"]["responses"][str(status)]
            if body is None:
                assert "content" not in described
            else:
                conforms(body, described)
            return
    assert status in (404, 405), f"{method} {path} is not described"
    conforms(body, OPENAPI["components"]["responses"]["404"])


@dataclass
class Answer:
    code: int
    body: dict | None

    def __getitem__(self, name):
        return self.body[name]

    @property
    def error(self):
        return self.code, self["error"]["code"], self["error"]["field"]


class Api:
    def __init__(self, world, http):
        self.world, self.http = world, http

    async def start(self, policy=POLICY, *, env=None, **options):
        return await self.world.start(policy, env=ENV | (env or {}), **options)

    async def call(self, method, path, body=None, *, caller="ci", replica=-1):
        headers = {"Authorization": f"Bearer {TOKENS.get(caller, caller)}"} if caller else {}
        data = json.dumps(body) if isinstance(body, dict) else body
        url = self.world.replicas[replica].url + path
        async with self.http.request(method, url, data=data, headers=headers) as reply:
            answer = Answer(reply.status, None if reply.status == 204 else await reply.json())
        hold_to_description(method, path, answer.code, answer.body)
        return answer

    async def ask(self, key="k", *, caller="ci", replica=-1, **fields):
        body = {"key": key, "tool": "deploy", "arguments": {"env": "prod"}, "channel": "COPS"}
        return await self.call(
            "POST", "/v1/requests", body | fields, caller=caller, replica=replica
        )

    async def read(self, request, wait=0, **how):
        return await self.call("GET", f"/v1/requests/{request['id']}?wait={wait}", **how)

    async def report(self, request, status, claimant="job-1", *, caller="ci", replica=-1, **fields):
        body = {"status": status, "claimant": claimant, **fields}
        path = f"/v1/requests/{request['id']}/outcome"
        return await self.call("POST", path, body, caller=caller, replica=replica)

    async def approved(self, key="k", **fields):
        request = await self.ask(key, **fields)
        await self.world.press("ben", await self.card(request), "Approve")
        return request

    async def send(self, text, key="run", *, caller="ci", **fields):
        body = {"key": key, "text": text, "channel": "COPS", **fields}
        return await self.call("POST", "/v1/runs", body, caller=caller)

    async def run(self, key="run", wait=0, **how):
        return await self.call("GET", f"/v1/runs/{key}?wait={wait}", **how)

    def cards(self):
        """Those in the channel, and in its threads."""
        everything = self.world.slack.all_messages()
        return [m for m in everything if id_of(m) and m.channel == "COPS"]

    async def card(self, request=None):
        def find():
            return [c for c in self.cards() if not request or id_of(c) == request["id"]]

        return (await self.world.until(find))[-1]

    async def keys(self):
        """What Redis holds for good, besides the audit trail, the policy and the replicas."""
        store = self.world.store
        names = await store.connection.call("KEYS", f"{store.prefix}*")
        lasting = [n for n in names if await store.connection.call("TTL", n) == -1]
        kinds = {name.removeprefix(store.prefix) for name in lasting}
        kept = ("wake:", "audit:", "policy_", "index:policy_versions", "replicas", "alive", "loss:")
        return {
            k for k in kinds - {"audit", "clock", "format"} if not k.startswith((*kept, "payload:"))
        }


class Receiver:
    """Takes callbacks on loopback. `statuses` are its next answers; then it says 204."""

    def __init__(self):
        self.calls, self.statuses, self.headers, self.hold = [], [], {}, None

    async def __aenter__(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._take)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.env = {
            "NODGATE_CALLBACK_URLS": f"ci:{self.url}/hook",
            "NODGATE_CALLBACK_SECRETS": f"ci:{SECRET}",
        }
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _take(self, request):
        self.calls.append((request.path, dict(request.headers), await request.read()))
        if self.hold:
            await self.hold.wait()
        status = self.statuses.pop(0) if self.statuses else 204
        headers = {"Location": f"{self.url}/elsewhere", **self.headers}
        return web.Response(status=status, headers=headers)

    async def got(self, count):
        async with asyncio.timeout(30):
            while len(self.calls) < count:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        return [json.loads(body) for _, _, body in self.calls]


def session():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


async def read_until(stream, text):
    """The lines of a process's output, up to the one with this text."""
    seen = ""
    async with asyncio.timeout(60):
        while text not in seen:
            line = await stream.readline()
            assert line, f"It ended without saying {text!r}:\n{seen}"
            seen += line.decode()
    return seen


async def ended(process):
    """Its exit code, output and error output."""
    out, err = await asyncio.wait_for(process.communicate(), 60)
    return process.returncode, out.decode(), err.decode()
