"""`nodgate hook`: a coding agent's hook, before and after each tool call.

Agents let a call through when their hook crashes, runs late or exits with anything but 0 or 2. So
before a call, every way out of here but a claimed yes exits with 2. It starts for each call, so it
imports only what the event needs.
"""

import json
import os
import sys
import time
from collections.abc import Sequence
from typing import NoReturn

from nodgate.commands.hook import answers, open_calls, signals
from nodgate.commands.hook.events import Event, Json, Moment, read_event

BLOCK = 2
PROOF = "NODGATE_HOOK_PROOF"
"""Names a file to make at the end of a session, by which `install` sees that the hook is live."""


def run(words: Sequence[str]) -> NoReturn:
    """Answer the event on stdin, and end the process."""
    if {"-h", "--help"} & set(words):
        from nodgate.commands.hook.options import HELP

        print(HELP)
        sys.exit()
    code, began, event = BLOCK, time.monotonic(), None
    warnings: list[str] = []
    try:
        try:
            signals.interrupt_on_any()
            event = read_event()
            answer = _answer(event, words, began, warnings)
            signals.ignore_all()
            is_blocked = False
        except BaseException as error:
            signals.ignore_all()
            reason = " ".join([answers.reason_for(error), *warnings[-1:]])
            # At a prompt, no answer leaves the prompt. Later, a 2 would keep the agent working.
            is_blocked = event is None or event.moment is Moment.BEFORE
            reason = f"nodgate blocked this call. {reason}" if is_blocked else f"nodgate: {reason}"
            answer = answers.block(reason) if is_blocked else {}
            _say(reason)
        print(json.dumps(answer), flush=True)
        code = BLOCK if is_blocked else 0
    finally:
        # An ordinary exit could wait for a thread, or change the code if stdout is closed.
        os._exit(code)


def _answer(event: Event, words: Sequence[str], began: float, warnings: list[str]) -> Json:
    if event.moment in (Moment.BEFORE, Moment.PROMPT):
        from nodgate.commands.hook import asking, options

        return asking.answer(event, options.parse(words), began, warnings.append)
    if event.moment is Moment.SESSION_END and (proof := os.environ.get(PROOF)):
        open(proof, "a").close()
    try:
        if ended := open_calls.with_cards(event):
            from nodgate.commands.hook import options, reporting

            reporting.report(ended, options.parse(words))
    finally:
        if event.moment in (Moment.TURN_END, Moment.SESSION_END):
            open_calls.forget_old()
    return {}


def _say(text: str) -> None:
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    print(shown, file=sys.stderr, flush=True)
