"""A run of chaos: replicas at work while their processes, Redis, Slack and the model fail."""

import asyncio
import itertools
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from datetime import timedelta

from store.errors import StoreUnavailableError
from tests.chaos import people
from tests.chaos.callers import API_TOKENS
from tests.chaos.proxy import Proxy
from tests.chaos.replica import Replica
from tests.chaos.stories import PATIENCE, POLICY, Stories
from tests.support.redis_server import RedisServer
from tests.support.world import World

REPLICAS = 3
PEOPLE_AT_ONCE = 24
LEASE = 2


class Storm:
    """The seed fixes what people do and the order of the blows; timing is left to the machine."""

    def __init__(self, folder, *, seed, size, journal=True, until=None):
        """`until` names a fault, which ends the storm once it is found."""
        self.folder, self.seed, self.size, self.journal = folder, seed, size, journal
        self.http, self.until = seed % 2 == 0, until
        self.dealt = Counter()
        self._numbers, self._starts = itertools.count(), itertools.count()
        self._every_blow_dealt = self._groups_lost = self._over = False
        # A short run gets its share of the rare faults too.
        self._rarity = 1 if size >= 500 else 4

    @property
    def approvals(self):
        return self.stories.approvals

    async def run(self):
        """Returns the checker's verdict."""
        durable = ("--appendonly", "yes", "--appendfsync", "always")
        self.redis = RedisServer(self.folder / "redis", *durable).start()
        self.world = world = World(self.redis.url, self.folder)
        self.stories = Stories(world, self.seed, self.dealt)
        try:
            async with Proxy(self.redis.port) as self.proxy:
                await world.slack.start()
                await self._rage()
                with suppress(TimeoutError):
                    await world.eventually(lambda: people.at_rest(world), PATIENCE)
                self._count_faults()
                return self.stories.checker.judge_the_end()
        finally:
            await world.kill()
            await world.slack.stop()
            await world.store.connection.close()
            self.redis.kill()

    async def _rage(self):
        box = self.world.slack
        box.resend_delays = (0, *[1] * PATIENCE)
        self.stories.set_the_scene()
        await asyncio.gather(*(self._add_replica() for _ in range(REPLICAS)))
        await self.stories.arrange_absences()
        async with self.stories.callers.at_work(), asyncio.TaskGroup() as group:
            self._spoil_calls()
            group.create_task(self._deal_blows())
            await asyncio.gather(*(self._tell_stories() for _ in range(PEOPLE_AT_ONCE)))
            self._over = True
        box.heal()
        self.proxy.loses = lambda _: False

    async def _add_replica(self):
        while True:
            replica = Replica(
                self.world,
                policy=POLICY,
                http=self.http,
                REDIS_URL=self.proxy.url,
                NODGATE_API_TOKENS=API_TOKENS,
                NODGATE_LEASE=f"{LEASE}s",
                NODGATE_TURNS_PER_MINUTE="1000000",
                MODEL_ERRORS=str(0.03 * self._rarity),
                MODEL_SEED=f"{self.seed}.{next(self._starts)}",
                JOURNAL="on" if self.journal else "off",
            )
            try:
                return await replica.ready()
            except ChildProcessError as error:
                await replica.exited()
                if "Cannot use Redis" not in str(error):  # A supervisor would start it again.
                    raise

    # What people do

    async def _tell_stories(self):
        while self.approvals < self.size or not self._every_blow_dealt:
            if self.until in self.stories.checker.verdict.found:
                return
            await self.stories.tell(next(self._numbers))

    # What goes wrong

    def _spoil_calls(self):
        seeds, box = random.Random(f"{self.seed}.calls"), self.world.slack

        def sometimes(share):
            dice = random.Random(seeds.random())
            return lambda _: dice.random() < share * self._rarity

        self.proxy.loses = sometimes(0.001)
        for method in ("chat.postMessage", "chat.update"):
            box.fail(method, status=429, retry_after=0.5, times=None, when=sometimes(0.003))
            box.fail(method, status=500, times=None, when=sometimes(0.01))
            box.fail(method, lose_reply=True, times=None, when=sometimes(0.01))
        box.fail("usergroups.list", status=500, times=None, when=lambda _: self._groups_lost)
        for method in ("conversations.replies", "conversations.history"):  # This makes twins.
            box.fail(method, "access_denied", times=None, when=sometimes(0.1))
        self.stories.callers.balancer.loses = sometimes(0.02)

    def _count_faults(self):
        errors = Counter(call.error for call in self.world.slack.calls)
        self.dealt["Slack 429s"] = errors["ratelimited"]
        self.dealt["Slack 500s"] = errors["internal_error"]
        self.dealt["Slack replies lost"] = errors["reply_lost"]
        self.dealt["Redis replies lost"] = self.proxy.lost
        self.dealt["API replies lost"] = self.stories.callers.balancer.lost
        logs = (log.read_text() for log in self.folder.glob("bot-*.log"))
        self.dealt["model errors"] = sum(log.count("The model fails on purpose.") for log in logs)

    async def _deal_blows(self):
        dice = random.Random(f"{self.seed}.blows")
        deck = [self._kill, self._kill, self._freeze, self._terminate, self._restart_redis]
        deck += [self._lose_groups, self._lose_groups, self._pause]
        gap = max(1, min(20, self.size // 10))
        while True:
            for blow in dice.sample(deck, len(deck)):
                mark, latest = self.approvals + gap, time.monotonic() + 30
                while self.approvals < mark and time.monotonic() < latest and not self._over:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                if self._over:
                    return
                await blow(self.world.replicas[dice.randrange(REPLICAS)])
            self._every_blow_dealt = True

    async def _kill(self, replica):
        self.dealt["kill -9"] += 1
        await replica.kill()
        await self._add_replica()

    async def _terminate(self, replica):
        self.dealt["SIGTERM"] += 1
        replica.signal(signal.SIGTERM)
        await replica.exited()
        await self._add_replica()

    async def _freeze(self, replica):
        self.dealt["SIGSTOP past the lease"] += 1
        replica.signal(signal.SIGSTOP)
        await asyncio.sleep(LEASE * 1.5)
        replica.signal(signal.SIGCONT)

    async def _restart_redis(self, _):
        self.dealt["Redis kill -9 and restart"] += 1
        self.redis.kill()
        await asyncio.to_thread(self.redis.start)

    async def _lose_groups(self, _):
        """Every cache goes cold, and Slack does not say who is in a group for a while."""
        self.dealt["group look-ups out"] += 1
        self._groups_lost = True
        with suppress(StoreUnavailableError):
            await self.world.store.advance(timedelta(minutes=3))
        await asyncio.sleep(1)
        self._groups_lost = False

    async def _pause(self, _):
        self.dealt["pauses"] += 1
        box = self.world.slack
        await people.insist(lambda: box.command("ada", "/approvals pause"), PATIENCE)
        self.stories.checker.pauses()
        await asyncio.sleep(0.5)
        self.stories.checker.resumes()
        await people.insist(lambda: box.command("ada", "/approvals resume"), PATIENCE)
