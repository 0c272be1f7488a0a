"""A run of chaos: replicas at work while their processes, Redis, Slack and the model fail."""

import asyncio
import itertools
import random
import signal
import time
from collections import Counter
from contextlib import suppress

from tests.chaos import people
from tests.chaos.checker import Call, check, has_ended
from tests.chaos.proxy import Proxy
from tests.chaos.replica import Replica
from tests.support.redis_server import RedisServer
from tests.support.world import World

REPLICAS = 3
PEOPLE_AT_ONCE = 24
LEASE = 2
PATIENCE = 150
"""More than twice the bot's longest pause between retries."""
POLICY = "admins: [UADA]\ndefaults:\n  approvers: ['@oncall']\n  remind: 1d\n  expire: 7d\n"


class Storm:
    """The seed fixes what people do and the order of the blows; timing is left to the machine."""

    def __init__(self, folder, *, seed, size, journal=True):
        self.folder, self.seed, self.size, self.journal = folder, seed, size, journal
        self.http = seed % 2 == 0
        self.calls, self.dealt = [], Counter()
        self.approvals = 0
        self._numbers, self._starts = itertools.count(), itertools.count()
        self._every_blow_dealt = self._over = False
        # A short run gets its share of the rare faults too.
        self._rarity = 1 if size >= 500 else 4

    async def run(self):
        """Returns the checker's verdict."""
        durable = ("--appendonly", "yes", "--appendfsync", "always")
        self.redis = RedisServer(self.folder / "redis", *durable).start()
        self.world = world = World(self.redis.url, self.folder)
        try:
            async with Proxy(self.redis.port) as self.proxy:
                await world.slack.start()
                await self._rage()
                with suppress(TimeoutError):
                    await world.eventually(lambda: people.at_rest(world), PATIENCE)
                self._count_faults()
                return check(world, self.calls)
        finally:
            await world.kill()
            await world.slack.stop()
            await world.store.connection.close()
            self.redis.kill()

    async def _rage(self):
        box = self.world.slack
        box.resend_delays = (0, *[1] * PATIENCE)
        for number in range(8):
            box.add_channel(f"team{number}", ["ana", "ben", "cy", "zed"])
        await asyncio.gather(*(self._add_replica() for _ in range(REPLICAS)))
        self._spoil_calls()
        async with asyncio.TaskGroup() as group:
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
            await self._story(next(self._numbers))

    async def _story(self, number):
        dice = random.Random(f"{self.seed}.{number}")
        names = [f"job{number}{letter}" for letter in "ab"[: dice.choice((1, 1, 1, 2))]]
        text = people.asking(names, dice.choice((0, 0, 0.05, 0.4)))
        copies = self._doubled(dice, "doubled events")
        said = await self.world.slack.say("ana", text, f"team{number % 8}", copies=copies)
        calls = [Call(name, said) for name in names]
        self.calls += calls
        for call in calls:
            if card := await people.card_for(self.world, call, PATIENCE):
                await self._decide(dice, call, card.snapshot())
        await people.look(lambda: has_ended(self.world, said), PATIENCE)

    async def _decide(self, dice, call, card):
        if "Approve" not in card.buttons:
            return
        label = "Approve" if dice.random() < 0.9 else "Deny"
        if label == "Deny" or dice.random() < 0.05:
            self.dealt["presses by the wrong person"] += 1
            await self.world.slack.press(dice.choice(("ana", "zed")), card, "Approve")
        pressers = ("ben", "cy")[: self._doubled(dice, "two approvers at once")]
        copies = self._doubled(dice, "doubled presses")
        await asyncio.gather(
            *(
                people.decide(self.world, call, card, label, PATIENCE, who=who, copies=copies)
                for who in pressers
            )
        )
        self.approvals += call.acked == "Approve"

    def _doubled(self, dice, what):
        doubled = dice.random() < 0.2
        self.dealt[what] += doubled
        return 1 + doubled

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
        for method in ("conversations.replies", "conversations.history"):  # This makes twins.
            box.fail(method, "access_denied", times=None, when=sometimes(0.1))

    def _count_faults(self):
        errors = Counter(call.error for call in self.world.slack.calls)
        self.dealt["Slack 429s"] = errors["ratelimited"]
        self.dealt["Slack 500s"] = errors["internal_error"]
        self.dealt["Slack replies lost"] = errors["reply_lost"]
        self.dealt["Redis replies lost"] = self.proxy.lost
        logs = (log.read_text() for log in self.folder.glob("bot-*.log"))
        self.dealt["model errors"] = sum(log.count("The model fails on purpose.") for log in logs)

    async def _deal_blows(self):
        dice = random.Random(f"{self.seed}.blows")
        deck = [self._kill, self._kill, self._freeze, self._terminate, self._restart_redis]
        gap = max(1, min(20, self.size // 8))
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
