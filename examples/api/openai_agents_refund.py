"""An agent of the OpenAI Agents SDK, whose refunds are approved in Slack.

    pip install openai-agents
    CHANNEL=C024BE91L python openai_agents_refund.py "Refund 25 for order A7"

A no raises inside the tool, and the model is told the reason.
"""

import asyncio
import os
import sys
import uuid
from pathlib import Path

from agents import Agent, RunConfig, Runner, function_tool

from nodgate.client import Client

client = Client(channel=os.environ["CHANNEL"], session=uuid.uuid4().hex)


@function_tool(failure_error_function=lambda _, error: f"The tool raised: {error}")
@client.gated()
async def refund(order: str, amount: float) -> str:
    """Pay an amount back for an order."""
    with Path("refunds.txt").open("a", encoding="utf-8") as ledger:  # noqa: ASYNC230
        ledger.write(f"{order} {amount:g}\n")
    return f"Refunded {amount:g} for order {order}."


async def main(text: str) -> None:
    agent = Agent(name="Support", instructions="You help with refunds.", tools=[refund])
    result = await Runner.run(agent, text, run_config=RunConfig(tracing_disabled=True))
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
