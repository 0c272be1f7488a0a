"""A Microsoft Foundry task chain that suspends for approval, and is resumed by the callback.

    pip install --pre azure-ai-agentserver-core standardwebhooks
    AGENTSERVER_TASKS_BACKEND=local python foundry_expenses.py
    curl localhost:8088/expenses -d '{"id": "trip-7", "to": "ana", "amount": 120}'

Give the bot this server's /decisions in NODGATE_CALLBACK_URLS, and give both the same secret:
here it is CALLBACK_SECRET. /expenses has no log-in of its own, so this listens on loopback.
"""

import asyncio
import os
from pathlib import Path

from azure.ai.agentserver.core import AgentServerHost
from azure.ai.agentserver.core.tasks import (
    LastInputIdPreconditionFailed,
    TaskConflictError,
    TaskContext,
    multi_turn_task,
    set_resilient_tasks_enabled,
)
from standardwebhooks import Webhook, WebhookVerificationError
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from nodgate.client import Client, NotApprovedError

client = Client(channel=os.environ["CHANNEL"])
set_resilient_tasks_enabled(True)


@multi_turn_task(name="expense")
async def expense(ctx: TaskContext[dict]) -> dict:
    """Returning suspends the chain, which then costs nothing until its next input."""
    if "expense" in ctx.input:
        approval = client.approval("pay_expense", ctx.input["expense"], key=ctx.task_id)
        return await asyncio.to_thread(approval.open)
    # A decision for a chain that does not exist starts a fresh one, which has nothing to pay.
    if ctx.entry_mode == "fresh":
        return {}
    request = ctx.input["decision"]
    print(f"{ctx.task_id} {ctx.entry_mode}: {request['status']}", flush=True)
    # Foundry runs a turn again after a crash. The claim keeps that from paying twice.
    try:
        async with client.approval("pay_expense", request["arguments"], key=ctx.task_id) as paying:
            paying.outcome = pay(**request["arguments"])
    except NotApprovedError:
        return {"paid": None}
    return {"paid": paying.outcome}


def pay(to: str, amount: float) -> str:
    with Path("payments.txt").open("a", encoding="utf-8") as ledger:
        ledger.write(f"{to} {amount:g}\n")
    return f"Paid {amount:g} to {to}."


async def submit(http):
    body = await http.json()
    turn = {"expense": {"to": body["to"], "amount": body["amount"]}}
    try:
        request = await expense.run(
            task_id=body["id"], input=turn, input_id="submitted", if_last_input_id="submitted"
        )
    except (LastInputIdPreconditionFailed, TaskConflictError):
        return Response("That expense is under way, or decided.", 409)
    return JSONResponse({"request": request["id"]}, 202)


async def decide(http):
    try:
        event = Webhook(os.environ["CALLBACK_SECRET"]).verify(await http.body(), http.headers)
    except (WebhookVerificationError, ValueError):
        return Response(status_code=401)
    turn = {"decision": event["data"]}
    try:
        # Foundry does not drop a repeated input_id. The precondition is what stops a repeat.
        await expense.start(
            task_id=event["data"]["key"],
            input=turn,
            input_id="decided",
            if_last_input_id="submitted",
        )
    except LastInputIdPreconditionFailed:
        pass
    except TaskConflictError:
        return Response(status_code=503)  # A turn is under way; nodgate will call again.
    return Response(status_code=204)


if __name__ == "__main__":
    routes = [
        Route("/expenses", submit, methods=["POST"]),
        Route("/decisions", decide, methods=["POST"]),
    ]
    AgentServerHost(routes=routes, configure_observability=None).run(host="127.0.0.1")
