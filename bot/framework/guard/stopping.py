"""Ends a running turn when a person stops it."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from bot.framework.adapt import tool_results
from bot.framework.guard.turn_context import TurnContext, detach
from bot.runner import Signal, TurnError, TurnResult

STOPPED = "A person stopped the turn before it started."
CUT_OFF = "A person cut it off while it was running."


async def run(
    turn_context: TurnContext,
    work: Coroutine[Any, Any, TurnResult],
    *,
    outlives_caller: bool = False,
    is_tool: bool = False,
) -> TurnResult | None:
    """Do a turn's work. Returns None if it was stopped, once the journal knows of all that began.

    Work that `outlives_caller` goes on when this task is cancelled. Work that `is_tool` stands for
    a gated tool as a whole, so it takes `cut_off` to end it.
    """
    controls = turn_context.controls
    if controls.stop and controls.stop.is_set():
        work.close()
        return None
    task = detach(turn_context.run(work), turn_context.running)
    try:
        await _wait(task, controls.cut_off if is_tool else controls.stop)
    except asyncio.CancelledError:
        if not outlives_caller:
            turn_context.abort(TurnError("The turn was cancelled."))
            task.cancel()
        raise
    if task.done():
        return task.result()

    # From here on no tool starts, even if the agent swallows its cancellation.
    stopped = TurnError("The turn was stopped.")
    turn_context.abort(stopped)
    task.cancel()
    await _wait(detach(turn_context.drain(), turn_context.running), controls.cut_off)
    turn_context.cancel_tools()
    for key in list(turn_context.started):
        if turn_context.answers[key].ask.kind == "approval":
            await turn_context.journal.lose(key, CUT_OFF)
        else:
            told = "The answer was passed on."
            await turn_context.journal.finish(
                key, result=tool_results.returned(told), summary=told, failed=False
            )
    return None


async def _wait(task: asyncio.Task[Any], signal: Signal | None) -> None:
    """Wait until the task ends or the signal is set, and cancel neither."""
    signalled = [asyncio.create_task(signal.wait())] if signal else []
    try:
        await asyncio.wait([task, *signalled], return_when=asyncio.FIRST_COMPLETED)
    finally:
        for waiter in signalled:
            waiter.cancel()
