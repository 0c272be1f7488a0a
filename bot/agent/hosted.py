"""Approvals for tools that a service runs: sending the yes is what runs the tool."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

from agent_framework import ChatContext, ChatResponse, Content, Message

from bot.agent import arguments, asks, history, outcomes, provider
from bot.agent.clerk import Clerk
from bot.rules.arguments import parse
from bot.runner import Replay, Skip, Start, TurnError
from store.notes import storable

_SHOWN_AS = "nodgate_call_id"


def answers_in(messages: Sequence[Message]) -> list[Content]:
    return [
        content
        for content in history.contents_of(messages)
        if content.type == asks.RESPONSE and asks.host_of(content)
    ]


def without(messages: Sequence[Message], sent: set[str | None]) -> list[Message]:
    """A local history goes out whole with each call, and must not carry a yes twice."""
    kept = []
    for message in messages:
        contents = [
            content
            for content in message.contents
            if content.type not in (asks.APPROVAL, asks.RESPONSE) or content.id not in sent
        ]
        if contents:
            kept.append(history.holding(message, contents))
    return kept


def link_calls(response: ChatResponse[Any]) -> None:
    """Note the call that a hosted agent shows beside its request; its result will name that."""
    shown: list[Content] = []
    contents = history.contents_of(response.messages)
    for content in contents:
        if history.is_local_call(content):
            shown.append(content)
        elif content.type == "function_result":
            shown = [call for call in shown if call.call_id != content.call_id]
    for request in contents:
        if request.type == asks.APPROVAL and asks.host_of(request):
            asked = asks.call_of(request)
            for call in filter(history.is_local_call, shown):
                if (call.name, call.arguments) == (asked.name, asked.arguments):
                    call.informational_only = True
                    asked.additional_properties[_SHOWN_AS] = call.call_id
                    break


async def send(
    clerk: Clerk, context: ChatContext, call_next: Callable[[], Awaitable[None]]
) -> ChatResponse[Any]:
    """Make the model call that carries answers to hosted approvals, at most once."""
    # The SDK would resend after a 500 or a time-out. It has no switch for a single call.
    sdk = getattr(context.client, "client", None)
    if sdk is not None and hasattr(sdk, "max_retries"):
        sdk.max_retries = 0

    decided = [await _decide(clerk, answer) for answer in answers_in(context.messages)]
    verdicts = list(filter(None, decided))
    started = {key: call for key, call, verdict in verdicts if isinstance(verdict, Start)}
    if verdicts and not started:
        for _, _, verdict in verdicts:
            if isinstance(verdict, Replay):
                return ChatResponse.from_dict(cast(dict[str, Any], verdict.result)["response"])
        # A no in place of the yes would make the agent deny what it may have done.
        raise clerk.abort(TurnError("The approval was not sent, or not sent again; see its card."))

    try:
        response = await provider.call(clerk, context, call_next)
    except Exception as error:
        if started:
            await _failed(clerk, list(started), error)
        raise
    result = arguments.to_json({"response": response.to_dict()})
    results = _results(response)
    for key, call in started.items():
        name = call.additional_properties.get(_SHOWN_AS, call.call_id)
        if (text := results.get(name)) is None:
            cause = "The service took the approval, but reported no result for the call."
            await clerk.lose(key, cause)
        else:
            # The protocol has no flag for a tool that raised; this is how the framework words it.
            await clerk.finish(key, result, storable(text), failed=text.startswith("Error: "))
    return response


async def _decide(
    clerk: Clerk, answer: Content
) -> tuple[str, Content, Start | Replay | Skip] | None:
    """Leave the answer a yes only if the journal starts it. None if nobody approved it."""
    call = asks.call_of(answer)
    open_ask = clerk.approval_for(call.id or answer.id)
    if open_ask is None:
        answer.approved = answer.approved and (call.id or call.call_id) in clerk.ledger.allowed
        return None
    key, answer.approved = open_ask.key, False
    clerk.settle(open_ask)
    if clerk.refusal(open_ask) is not None:
        return None
    verdict = await clerk.start(key, parse(call.arguments))
    answer.approved = isinstance(verdict, Start)
    return key, open_ask.call, verdict


async def _failed(clerk: Clerk, keys: list[str], error: Exception) -> None:
    if any(type(cause).__name__ == "ConnectError" for cause in outcomes.causes(error)):
        for key in keys:
            await clerk.release(key)
        clerk.abort(error)
    elif provider.is_conversation_gone(error):
        for key in keys:
            cause = "The service no longer has this conversation."
            await clerk.not_run(key, cause)
    else:
        cause = f"The approval was sent, but no result came back ({outcomes.explain(error)})."
        for key in keys:
            await clerk.lose(key, cause)
        raise clerk.abort(TurnError(f"{cause} It will not be sent again.")) from error


def _results(response: ChatResponse[Any]) -> dict[str | None, str]:
    """The text of each result, by its call ID or by the ID of the request that approved it."""
    results: dict[str | None, str] = {}
    for content in history.contents_of(response.messages):
        raw: Any = content.raw_representation
        if content.type == "function_result":
            results.setdefault(content.call_id, outcomes.text_of(content.items or []))
        elif content.type == "mcp_server_tool_call" and getattr(raw, "error", None):
            results[getattr(raw, "approval_request_id", None)] = f"Error: {raw.error}"
        elif content.type == "mcp_server_tool_result":
            approved = getattr(raw, "approval_request_id", None) or content.call_id
            results.setdefault(approved, outcomes.text_of(outcomes.contents(content.output)))
    return results
