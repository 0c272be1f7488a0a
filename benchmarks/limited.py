"""The Slack stand-in with the sandbox's rate limits, and a memory of what each message shows."""

import asyncio
import json
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

from benchmarks.workspace import FINISHED, NAME, Workspace

PROMPT = 5
"""Seconds from an ask to its card and first DM, and from a press to all that follows from it."""
READING = 3
"""Seconds from an approver's DM to their press."""
PATIENCE = 30


@dataclass
class Copy:
    message: dict
    reader: str | None
    posted: float
    settled: float | None = None
    """Since when it has shown the outcome."""


@dataclass
class Approval:
    """What was seen of one ask, and when."""

    copies: list = field(default_factory=list)
    replied: float | None = None

    @property
    def card(self):
        return next((copy for copy in self.copies if not copy.reader), None)

    @property
    def dm(self):
        return next((copy for copy in self.copies if copy.reader), None)


class LimitedWorkspace(Workspace):
    """It has one group, @approvers. Without `limits` it only keeps track."""

    def __init__(self, limits, approvers):
        super().__init__()
        self.limits, self.refused = limits, Counter()
        self.people = [f"U{number:05}" for number in range(approvers)]
        self.approvals, self.dms = defaultdict(Approval), defaultdict(list)
        self._last_digest = None
        self._copies, self._changed = {}, asyncio.Event()

    async def _api(self, request):
        method, args = request.match_info["method"], await self._arguments(request)
        if self.limits:
            wait = self.limits.spend(method, args.get("channel"), datetime.now(UTC))
            await asyncio.sleep(self.limits.latency.total_seconds())
            if wait is not None:
                self.refused[method] += 1
                refusal = {"ok": False, "error": "ratelimited"}
                return web.json_response(refusal, status=429, headers={"Retry-After": str(wait)})
        self.calls[method] += 1
        self.last_call = time.monotonic()
        answer = self._answer(method, args)
        self._watch(method, args, answer, request.query.get("ts") or answer["ts"])
        self._changed.set()
        return web.json_response(answer)

    def _answer(self, method, args):
        answer = super()._answer(method, args)
        if method == "usergroups.list":
            answer["usergroups"] = [{"id": "S1", "handle": "approvers", "users": self.people}]
        elif method == "users.list":
            start = int(args.get("cursor", 0))
            end = start + int(args["limit"])
            answer["members"] = [self._user(id) for id in self.people[start:end]]
            answer["response_metadata"] = {"next_cursor": str(end) * (end < len(self.people))}
        return answer

    def _watch(self, method, args, answer, ts):
        text, now = json.dumps(args), time.monotonic()
        reader = args["channel"] if args.get("channel", "").startswith("U") else None
        if reader and method == "chat.postMessage":
            self.dms[reader].append(now)
            self._last_digest = now if "needed your answer" in text else self._last_digest
        if method in ("chat.update", "response_url") and ts in self._copies:
            live = any(sign in text for sign in ('"Approve"', "not run yet", "Running"))
            self._copies[ts].settled = None if live else self._copies[ts].settled or now
        elif finished := FINISHED.search(text):
            approval = self.approvals[finished[1]]
            approval.replied = approval.replied or now
        elif method == "chat.postMessage" and '"Approve"' in text:
            message = args | {"channel": answer["channel"], "ts": ts, "bot_id": "B1"}
            self._copies[ts] = Copy(message, reader, now)
            self.approvals[NAME.search(text)[0]].copies.append(self._copies[ts])

    async def until(self, condition, seconds):
        """Wait for something, and return it, or whatever it is when the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    self._changed.clear()
                    await self._changed.wait()
        return condition()

    async def open(self, bot, channel):
        name = self.new_name()
        with suppress(RuntimeError):  # Without an ack, its card will be late or missing.
            await self.mention(bot, f"pay {name}", channel=channel)
        return name, self.approvals[name]

    async def approve(self, bot, channel, *, in_dm=True):
        """Ask, approve in the first DM or else in the thread, and return what came late."""
        asked = time.monotonic()
        name, seen = await self.open(bot, channel)
        await self.until(lambda: seen.dm if in_dm else seen.card, PROMPT)
        await self.until(lambda: seen.dm or seen.card, PATIENCE)
        if not (copy := seen.dm or seen.card):
            return ["card"]
        await asyncio.sleep(READING)
        pressed = time.monotonic()
        try:
            await self.press(bot, self.press_of(copy.message, copy.reader or self.people[0]))
        except RuntimeError:
            return ["ack"]
        await self.until(
            lambda: copy.settled and seen.card and seen.card.settled and seen.replied, PROMPT
        )
        steps = {
            "card": (asked, seen.card and seen.card.posted),
            "first DM": (asked, self._pinged(seen, asked) if in_dm else asked),
            "tool": (pressed, bot.tool_starts().get(name)),
            "pressed copy": (pressed, copy.settled),
            "thread's card": (pressed, seen.card and seen.card.settled),
            "reply": (pressed, seen.replied),
        }
        return [step for step, (since, at) in steps.items() if not at or at - since > PROMPT]

    def _pinged(self, seen, asked):
        """Without a DM of its own, an approval has been pinged by the last digest at the latest."""
        if seen.dm:
            return seen.dm.posted
        return self._last_digest if (self._last_digest or 0) > asked else None

    def untrue(self):
        """Count the copies that do not show the outcome of an approval that has been answered."""
        ended = (approval for approval in self.approvals.values() if approval.replied)
        return sum(not copy.settled for approval in ended for copy in approval.copies)

    def refused_share(self):
        return self.refused.total() / (self.refused.total() + self.calls.total())
