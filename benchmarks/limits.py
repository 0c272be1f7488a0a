"""How approvals feel under Slack's rate limits. Cases that mostly wait run side by side."""

import asyncio
import time
from collections import Counter
from contextlib import asynccontextmanager
from datetime import timedelta

from benchmarks.bots import running
from benchmarks.limited import PATIENCE, LimitedWorkspace
from benchmarks.timing import ms
from nodgate.sandbox import RateLimits
from store.database import Store
from store.redis.connection import Connection

SECONDS = 90
SIZES = (2, 10, 200, 2000)
RATES = {"nodgate": (40, 45, 50), "agno": (5, 10, 15, 20, 30)}
COUNTED_RATES = (20, 25, 30)
POLICY = """
admins: UADA
defaults: {approvers: "@approvers", remind: 12h, expire: 30d, escalate: {after: 1d, to: admins}}
"""
PACED = {"NODGATE_SLACK_LIMITS": "on"}


@asynccontextmanager
async def _case(approvers, name="nodgate", peer_python=None, policy=POLICY, **limits):
    async with (
        LimitedWorkspace(RateLimits(**limits), approvers) as workspace,
        running(name, workspace, peer_python=peer_python, policy=policy, env=PACED) as bot,
    ):
        yield workspace, bot


async def _steady(workspace, bot, rate, *, in_dm):
    """Ask evenly, each time in a new channel. Returns what came late, for each approval."""

    async def one(number):
        await asyncio.sleep(number * 60 / rate)
        return await workspace.approve(bot, f"C{number}", in_dm=in_dm)

    return await asyncio.gather(*map(one, range(round(rate * SECONDS / 60))))


def _prompt(outcomes):
    late = Counter(step for steps in outcomes for step in steps)
    which = ", ".join(f"{count} {step}" for step, count in late.most_common())
    return f"{outcomes.count([])} of {len(outcomes)} prompt" + (f" (late: {which})" if late else "")


async def _side_by_side(cases):
    for row in asyncio.as_completed(cases):
        yield await row


def at_thirty(_, peer_python):
    async def case(label, approvers, name="nodgate", **limits):
        async with _case(approvers, name, peer_python, **limits) as (workspace, bot):
            await started.wait()  # Or one bot's start-up would take the cores from the others.
            outcomes = await _steady(workspace, bot, 30, in_dm=name == "nodgate")
            ended, behind = time.monotonic(), workspace.untrue()
            await workspace.until(lambda: not workspace.untrue(), 400 if name == "nodgate" else 60)
            catching_up = f"{workspace.untrue()} after {time.monotonic() - ended:.0f} s"
            return f"30 a minute, {label}", (
                f"{_prompt(outcomes)}; {workspace.refused_share():.1%} of calls refused; "
                f"copies behind: {behind} at the end, {catching_up}"
            )

    cases = [
        *(case(f"{size:,} approvers", size) for size in SIZES),
        case("200 approvers, every 429 for 30 s", 200, retry_after=timedelta(seconds=30)),
        case("200 approvers, response URLs counted", 200, response_url_as_update=True),
        *([case("Agno", 2, "agno")] if peer_python else []),
    ]
    started = asyncio.Barrier(len(cases))
    return _side_by_side(cases)


def highest_rate(_, peer_python):
    async def case(label, approvers, rates, name="nodgate", **limits):
        tried = []
        for rate in rates:
            async with _case(approvers, name, peer_python, **limits) as (workspace, bot):
                outcomes = await _steady(workspace, bot, rate, in_dm=name == "nodgate")
            tried.append(f"{rate} a minute: {_prompt(outcomes)}")
            if outcomes.count([]) < 0.95 * len(outcomes):
                break
        return f"Rising rates, {label}", "; ".join(tried)

    counted = {"response_url_as_update": True}
    return _side_by_side(
        [
            *(case(f"{size:,} approvers", size, RATES["nodgate"]) for size in SIZES),
            case("200 approvers, response URLs counted", 200, COUNTED_RATES, **counted),
            *([case("Agno", 2, RATES["agno"], "agno")] if peer_python else []),
        ]
    )


async def surges(_):
    for approvers in (2, 200):
        yield await _crowded_channel(approvers)
    for ping in (5, "all"):
        yield await _large_group(ping)


async def _crowded_channel(approvers):
    async with _case(approvers) as (workspace, bot):
        began = time.monotonic()
        crowd = await asyncio.gather(*(workspace.open(bot, "CBUSY") for _ in range(30)))
        late = await workspace.approve(bot, "CQUIET")
        await workspace.until(lambda: all(seen.card for _, seen in crowd), 120)
        return f"30 asks at once in one channel, {approvers} approvers", (
            f"a request elsewhere: {_prompt([late])}; {sum(bool(s.card) for _, s in crowd)} cards "
            f"after {time.monotonic() - began:.0f} s; {workspace.refused_share():.1%} refused"
        )


async def _large_group(ping):
    """Twenty approvers press at once, while the DMs of a rule that pings all still go out."""
    policy = POLICY.replace("remind:", f"ping: {ping}, remind:")
    async with _case(2000, policy=policy) as (workspace, bot):
        _, seen = await workspace.open(bot, "C1")
        await workspace.until(lambda: seen.card and len(seen.copies) > 5, PATIENCE)
        presses = [workspace.press_of(seen.card.message, who) for who in workspace.people[:20]]
        acks = await asyncio.gather(*(workspace.press(bot, press) for press in presses))
        await workspace.until(lambda: seen.replied and not workspace.untrue(), 180)
        return f"One ask to 2,000 with ping: {ping}, and 20 presses at once", (
            f"slowest ack {ms(max(acks))}; {len(seen.copies) - 1} DMs sent; "
            f"{workspace.untrue()} copies left behind"
        )


async def after_an_outage(_):
    async with (
        LimitedWorkspace(None, 10) as workspace,
        running("nodgate", workspace, policy=POLICY) as before,
    ):
        for _ in range(50):
            for _, seen in [await workspace.open(before, f"C{n}") for n in range(20)]:
                await workspace.until(lambda seen=seen: seen.card, PATIENCE)
        await workspace.quiet(2)
        await before.stop()
        store = Store(Connection.to(before.redis.url))
        await store.advance(timedelta(hours=64))
        await store.connection.close()
        workspace.limits = RateLimits()
        workspace.dms.clear()
        workspace.calls.clear()
        async with running("nodgate", workspace, policy=POLICY, env=PACED, after=before) as bot:
            minute = asyncio.create_task(asyncio.sleep(60))
            await asyncio.sleep(2)
            late = await workspace.approve(bot, "C1")
            await minute
            yield (
                "Back after 64 hours with 1,000 overdue",
                f"at most {max(map(len, workspace.dms.values()))} messages to a person in the "
                f"first minute; a new request: {_prompt([late])}; "
                f"{workspace.refused_share():.1%} refused",
            )


async def redis_work(_):
    """What one ask costs Redis, without limits so that every DM goes at once."""
    for approvers, ping in ((10, 5), (2000, 5), (200, "all"), (2000, "all")):
        policy = POLICY.replace("remind:", f"ping: {ping}, remind:")
        async with (
            LimitedWorkspace(None, approvers) as workspace,
            running("nodgate", workspace, policy=policy) as bot,
        ):
            before, dms = _redis_totals(bot), approvers if ping == "all" else ping
            _, seen = await workspace.open(bot, "C1")
            assert await workspace.until(lambda: len(seen.copies) > dms, 300)  # noqa: B023
            await workspace.quiet()
            commands, moved = (b - a for a, b in zip(before, _redis_totals(bot), strict=True))
            yield (
                f"One ask, {approvers:,} approvers, {dms:,} DMs",
                f"{commands:,} commands and {moved / 1e3:,.0f} kB; "
                f"{commands / dms:.0f} and {moved / dms / 1e3:.1f} kB for each DM",
            )


def _redis_totals(bot):
    with bot.redis.client() as redis:
        info = redis.info("stats")
    moved = info["total_net_input_bytes"] + info["total_net_output_bytes"]
    return info["total_commands_processed"], moved
