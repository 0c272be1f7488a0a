"""A LangGraph interrupt() that is answered in Slack.

    pip install langgraph
    CHANNEL=C024BE91L python langgraph_refund.py ORDER AMOUNT

Run it again for the same order, and it finds the same request and refunds nothing more.
"""

import os
import sys
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from nodgate.client import Client, NotApprovedError

client = Client(channel=os.environ["CHANNEL"])


class State(TypedDict, total=False):
    order: str
    amount: float
    asked: dict
    result: str


def review(state: State) -> State:
    arguments = {"order": state["order"], "amount": state["amount"]}
    asked = {"key": f"refund-{state['order']}", "tool": "refund", "arguments": arguments}
    interrupt(asked)
    return {"asked": asked}


def refund(state: State) -> State:
    """The same key finds the decided request, and the claim keeps a replay from paying twice."""
    try:
        with client.approval(**state["asked"]) as approval:
            with Path("refunds.txt").open("a", encoding="utf-8") as ledger:
                ledger.write(f"{state['order']} {state['amount']:g}\n")
            approval.outcome = f"Refunded {state['amount']:g} for order {state['order']}."
    except NotApprovedError as refusal:
        return {"result": f"No refund now: the request is {refusal.request['status']}."}
    return {"result": approval.outcome}


def main(order: str, amount: float) -> None:
    builder = StateGraph(State).add_sequence([review, refund]).add_edge(START, "review")
    graph = builder.compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": order}}
    state = graph.invoke({"order": order, "amount": amount}, config)
    while "__interrupt__" in state:
        request = client.approval(**state["__interrupt__"][0].value).wait()
        state = graph.invoke(Command(resume=request["status"]), config)
    print(state["result"])


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
