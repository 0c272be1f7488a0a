"""The measurements that several benchmarks share."""

import asyncio
import time


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def ms(seconds):
    return f"{seconds * 1000:.1f} ms"


async def ask_many(workspace, bot, count):
    """Open so many requests. Returns each one's name and the body of a press on its card."""
    asked = []
    while len(asked) < count:
        asked += await asyncio.gather(
            *(workspace.ask(bot) for _ in range(min(20, count - len(asked))))
        )
    await workspace.quiet()
    return [(name, workspace.press_of(card)) for name, card in asked]


async def press_to_start(workspace, bot, presses):
    """The seconds from sending each press to its tool's first line, on a bot at rest."""
    sent = {}
    for name, press in presses:
        sent[name] = time.monotonic()
        await workspace.press(bot, press)
        await workspace.reply(name)
        await asyncio.sleep(0.5)  # Until its cards are updated.
    starts = bot.tool_starts()
    return [starts[name] - at for name, at in sent.items()]


async def burst(workspace, bot, presses, *, over=0.0, send=None):
    """Send presses at once, or evenly over some seconds.

    Returns the seconds until the last reply was posted, and those that each ack took.
    """

    async def one(place, press):
        await asyncio.sleep(over * place / len(presses))
        return await (send or workspace.press)(bot, press)

    began = time.monotonic()
    acks = await asyncio.gather(*(one(place, press) for place, (_, press) in enumerate(presses)))
    return max([await workspace.reply(name) for name, _ in presses]) - began, acks
