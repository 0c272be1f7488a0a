"""Records the dump of a new format: python -m tests.formats.record

Never record over the dump of a format that has been released.
"""

import asyncio
import os
import tempfile
from pathlib import Path

from store.records.base import FORMAT
from tests.api.kit import Api, session
from tests.formats import dumps
from tests.support.redis_server import RedisServer
from tests.support.world import World, call

POLICY = """
admins: UADA
api_tools: deploy
defaults:
  approvers: "@oncall"
  escalate: {after: 30m, to: ULEAD}
rules:
  - {tool: delete_branch, grant: 1h}
  - tool: pay
    edit: true
    redact: iban
    hours: {zone: Europe/Berlin, holidays: 2027-12-24}
    stages: [{approvers: UBEN}, {approvers: "@finance"}]
"""
WITH_QUIET = POLICY.replace("api_tools: deploy", "api_tools: [deploy, Read]") + (
    "  - {tool: Read, action: allow, quiet: true}\n"
)
"""From format 3 on. A grant of format 1 holds only under the very policy that it was given in."""
QUIET = {"tool": "Read", "arguments": {"path": "a"}}
KEY = "the signing key of the dumps"


async def tell_the_story(world, api):
    await api.start(WITH_QUIET, env={"NODGATE_SIGNING_KEY": KEY})
    await world.command("cy", "away until Monday @zed")
    await world.press("ben", await world.ask(name="granted"), "Approve for 1h in this thread")
    plain = await world.ask(name="plain")
    await world.say("ana", "held", thread=plain.thread_ts)
    edited = await world.ask("pay", to="edited", amount=5, iban="DE89370400440532013000")
    await world.press("ben", edited, "Edit and approve…")
    await world.submit("ben", {"amount": "7"})
    bundle = await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(6)))
    await world.press("ben", world.cards(bundle)[0], "Deny")
    await world.ask(name="silent")
    await api.ask("release")
    await api.report(await api.ask("quiet", **QUIET, claimant="me"), "done", claimant="me")
    await api.send(call("delete_branch", name="run"))
    await world.settle()

    # These are caught in the middle: a tool that runs, and a reply that is not posted.
    slow = await world.ask("migrate", name="db")
    await world.slack.press("ben", slow, "Approve")
    await world.until(lambda: "Running" in slow.shown)
    world.slack.fail("chat.postMessage", times=None)
    await world.slack.say("ana", "@nodgate unsent", channel="ops")
    await world.until(lambda: any(made.error == "internal_error" for made in world.slack.calls))


async def main(folder):
    os.environ["EFFECTS"] = str(folder / "effects")
    server = RedisServer(folder / "redis").start()
    try:
        async with World(server.url, folder) as world, session() as http:
            try:
                await tell_the_story(world, Api(world, http))
                with server.client() as redis:
                    dumps.save(world, redis, dumps.FOLDER / f"format-{FORMAT}.json")
            finally:
                (folder / "effects.go").touch()
    finally:
        server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
