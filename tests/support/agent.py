"""The agent that most tests serve. Its tools append what they did to the file $EFFECTS.

Its model obeys the message: `!pay {"to": "acme", "amount": 5}` makes that call.
"""

import asyncio
import json
import os
from pathlib import Path
from typing import Literal

from agent_framework import Agent, tool

from tests.support.models import ScriptedModel


def effect(name, /, **arguments):
    with open(os.environ["EFFECTS"], "a") as effects:
        effects.write(json.dumps([name, arguments]) + "\n")


@tool
def search(query: str) -> str:
    """Look something up."""
    effect("search", query=query)
    return f"found {query}"


@tool(approval_mode="always_require")
def delete_branch(name: str, force: bool = False) -> str:
    """Delete a branch."""
    effect("delete_branch", name=name, force=force)
    return f"deleted {name}"


@tool(approval_mode="always_require")
async def pay(
    to: str, amount: float, currency: Literal["USD", "EUR"] = "USD", iban: str = ""
) -> str:
    """Pay someone."""
    effect("pay", to=to, amount=amount, currency=currency, iban=iban)
    return f"paid {amount:g} to {to} {iban}".strip()


@tool(approval_mode="always_require")
def explode(detail: str) -> str:
    """Fail after taking effect."""
    effect("explode", detail=detail)
    raise RuntimeError(f"boom: {detail}")


@tool(approval_mode="always_require")
async def migrate(name: str) -> str:
    """Take effect, then wait until the file $EFFECTS.go exists."""
    effect("migrate", name=name)
    while not await asyncio.to_thread(Path(os.environ["EFFECTS"] + ".go").exists):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    return f"migrated {name}"


def build(model=None):
    return Agent(model or ScriptedModel(), tools=[search, delete_branch, pay, explode, migrate])
