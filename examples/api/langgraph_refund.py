"""A LangGraph interrupt() that is answered in Slack.

    pip install langgraph httpx
    python langgraph_refund.py ORDER AMOUNT

Run it again for the same order, and it finds the same request and refunds nothing more.
"""

import asyncio
import sys
from pathlib import Path
from typing import TypedDict

import approvals
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt


class State(TypedDict, total=False):
    order: str
    amount: float
    request: dict
    result: str


def review(state: State) -> State:
    arguments = {"order": state["order"], "amount": state["amount"]}
    asked = {"key": f"refund-{state['order']}", "tool": "refund", "arguments": arguments}
    return {"request": interrupt(asked)}


async def refund(state: State) -> State:
    def pay_back() -> str:
        with Path("refunds.txt").open("a", encoding="utf-8") as ledger:
            ledger.write(f"{state['order']} {state['amount']:g}\n")
        return f"Refunded {state['amount']:g} for order {state['order']}."

    result = await approvals.once(state["request"], pay_back)
    return {"result": result or f"No refund now: the request is {state['request']['status']}."}


async def main(order: str, amount: float) -> None:
    builder = StateGraph(State).add_sequence([review, refund]).add_edge(START, "review")
    graph = builder.compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": order}}
    state = await graph.ainvoke({"order": order, "amount": amount}, config)
    while "__interrupt__" in state:
        request = await approvals.ask(**state["__interrupt__"][0].value)
        state = await graph.ainvoke(Command(resume=await approvals.decision(request)), config)
    print(state["result"])


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], float(sys.argv[2])))
