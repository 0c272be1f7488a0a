"""An operator's decision. Access to Redis is the authority; the name is only a record."""

import getpass
import os
import socket
from typing import Literal

from bot import recording
from bot.rules import interventions
from bot.rules.redaction import scrub, secrets_of
from bot.rules.step import Refusal, Step, refuse
from nodgate.settings import load_settings
from nodgate.terminal import printable
from store.database import Store
from store.errors import NodgateError
from store.notes import clip, storable
from store.requests import Status


async def decide(
    store: Store, *, id: str, verdict: Literal["approve", "deny", "cancel"], reason: str
) -> None:
    if not reason.strip():
        raise NodgateError("--reason is empty; say why, for the audit trail.")
    operator = f"{_login()}@{socket.gethostname()} (operator)"

    def rule(step: Step) -> Step | Refusal:
        request = step.request
        why = clip(storable(scrub(reason, secrets_of(request))), 1000)
        if verdict == "cancel":
            return interventions.withdraw(step, reason=why, operator=operator)
        # With no replica running, nothing has marked it expired.
        if request.status is Status.PENDING and request.deadline and step.now >= request.deadline:
            return refuse("{it} has expired. Ask again if it is needed.", request)
        return interventions.overrule(
            step, approve=verdict == "approve", reason=why, operator=operator
        )

    result = await recording.apply(store, id, rule, load_settings().limits.retention)
    if isinstance(result, Refusal):
        raise NodgateError(printable(str(result.why)))
    print(printable(str(result.said)))


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user need not have a name.
        return f"uid {os.getuid()}"
