"""Programs that ask through the API while things break, with our own client and real HTTP."""

import asyncio
import itertools
import json
import sys
from contextlib import asynccontextmanager, suppress

from nodgate.client import ApiError, Client, ClientError, NotApprovedError, verify_receipt
from tests.chaos.proxy import Proxy
from tests.support.promises import Token

CHANNELS = ("jobs0", "jobs1", "jobs2", "jobs3")
CI = Token("ci", frozenset({"act"}), frozenset(CHANNELS), frozenset({"ana"}))
PORTAL = Token("portal", CI.tools, CI.channels, CI.requesters, is_trusted=True)
POLICY = """
callers:
  ci: &bounds {tools: act, channels: [CJOBS0, CJOBS1, CJOBS2, CJOBS3], requesters: UANA}
  portal: {<<: *bounds, trust_requester: true}
"""
_HELLO = {"name": "hello", "seconds": 0.0301}
"""A quiet call that is never claimed."""
_SECRETS = {token: f"the-secret-token-of-{token.name}" for token in (CI, PORTAL)}
API_TOKENS = ",".join(f"{token.name}:{secret}" for token, secret in _SECRETS.items())


class Callers:
    """They tell the checker what they do. `patience` is in seconds."""

    def __init__(self, world, checker, patience):
        self.world, self.checker, self.patience = world, checker, patience
        self._turns, self._claimants = itertools.count(), set()
        self.balancer = Proxy(self._next_port)
        """Each connection goes to the next replica, so a retry meets another."""

    def _next_port(self):
        serving = [replica.url for replica in self.world.replicas if replica.url]
        return int(serving[next(self._turns) % len(serving)].rpartition(":")[2])

    @asynccontextmanager
    async def at_work(self):
        """Enter it while the bot is well. Leaving waits for those that have not ended."""
        self._keys = (await self.world.get("/v1/jwks.json"))[1]
        async with self.balancer:
            url = f"http://127.0.0.1:{self.balancer.port}"
            self._clients = {token: Client(url, secret) for token, secret in _SECRETS.items()}
            for client in self._clients.values():  # A client is patient once it has had an answer.
                await asyncio.to_thread(client.approval("act", _HELLO, **_to()).open)
            try:
                yield self
                if self._claimants:
                    await asyncio.wait(self._claimants, timeout=self.patience)
            finally:
                for claimant in self._claimants:
                    claimant.cancel()
                await asyncio.gather(*self._claimants, return_exceptions=True)

    def ask(self, name, seconds, channel, *, token=CI, tool="act", requester="ana", claimants=1):
        """Start so many programs that ask for one call under one key. Returns the call."""
        call = self.checker.asks(token, name, seconds, tool, channel, requester)
        call.claimants = claimants
        for _ in range(claimants):
            claimant = asyncio.create_task(
                self._claim(call, tool, seconds, _to(channel, requester))
            )
            self._claimants.add(claimant)
            claimant.add_done_callback(self._claimants.discard)
        return call

    async def _claim(self, call, tool, seconds, to):
        arguments = {"name": call.name, "seconds": seconds}
        approval = self._clients[call.token].approval(
            tool, arguments, key=call.name, receipt=True, **to
        )
        try:
            with suppress(NotApprovedError):
                async with approval:
                    self._act(call, tool, arguments, approval.receipt or "")
                    await asyncio.sleep(seconds)
        except ClientError as error:
            if not (isinstance(error, ApiError) and error.code == "forbidden"):
                print(f"{call.name}: {error}", file=sys.stderr)
                return
        call.claimants -= 1

    def _act(self, call, tool, arguments, receipt):
        with (self.world.folder / "effects").open("a") as effects:
            effects.write(json.dumps([tool, arguments]) + "\n")
        claims = None
        with suppress(ClientError):
            claims = verify_receipt(receipt, tool, arguments, keys=self._keys)
        self.checker.shows_receipt(call, claims)


def _to(channel=CHANNELS[0], requester="ana"):
    return {"channel": f"C{channel.upper()}", "requester": f"U{requester.upper()}"}
