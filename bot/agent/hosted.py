"""Approvals for tools that a service runs: sending the yes is what runs the tool."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

from agent_framework import ChatContext, ChatResponse, Content, Message

from bot.agent import arguments, asks, history, outcomes, provider
from bot.agent.attempt import Attempt
from bot.runner import Replay, Skip, TurnError


def answers_in(messages: Sequence[Message]) -> list[Content]:
    return [
        content
        for message in messages
        for content in message.contents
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


async def send(
    attempt: Attempt, context: ChatContext, call_next: Callable[[], Awaitable[None]]
) -> ChatResponse[Any]:
    """Make the model call that carries answers to hosted approvals, at most once."""
    # The SDK would resend after a 500 or a time-out. It has no switch for a single call.
    sdk = getattr(context.client, "client", None)
    if sdk is not None and hasattr(sdk, "max_retries"):
        sdk.max_retries = 0

    started: dict[str, Content] = {}
    stored: ChatResponse[Any] | None = None
    for answer in answers_in(context.messages):
        call = asks.call_of(answer)
        entry = attempt.entry_for(call.id or answer.id)
        if entry is None:
            answer.approved = (
                answer.approved and (call.id or call.call_id) in attempt.ledger.allowed
            )
            continue
        key, answer.approved = entry.ask.key, False
        if attempt.refusal(entry) is None and attempt.answers[key].edited:
            entry.refusal = await attempt.give_up(key, "A hosted call cannot be edited.")
        if attempt.refusal(entry) is None:
            match await attempt.start(key, arguments.parse(call.arguments)):
                case Replay(result):
                    stored = ChatResponse.from_dict(cast(dict[str, Any], result)["response"])
                case Skip():
                    pass
                case _:
                    started[key], answer.approved = call, True
        attempt.settle(entry)
    if stored:
        for key in started:
            await attempt.record(attempt.journal.not_run(key, "The service had already moved on."))
        return stored

    try:
        response = await provider.call(attempt, context, call_next)
    except Exception as error:
        if started:
            await _failed(attempt, list(started), error)
        raise
    result = arguments.to_json({"response": response.to_dict()})
    results = _results(response)
    for key, call in started.items():
        if (found := _take(results, call)) is None:
            cause = "The service took the approval, but reported no result for the call."
            await attempt.record(attempt.journal.lose(key, cause))
        else:
            await attempt.finish(key, result, found[0], failed=found[1])
    return response


async def _failed(attempt: Attempt, keys: list[str], error: Exception) -> None:
    if any(type(cause).__name__ == "ConnectError" for cause in outcomes.causes(error)):
        for key in keys:
            await attempt.release(key)
        attempt.abort(error)
    elif provider.is_conversation_gone(error):
        for key in keys:
            cause = "The service no longer has this conversation."
            await attempt.record(attempt.journal.not_run(key, cause))
    else:
        cause = f"The approval was sent, but no result came back ({outcomes.explain(error)})."
        for key in keys:
            await attempt.record(attempt.journal.lose(key, cause))
        raise attempt.abort(TurnError(f"{cause} It will not be sent again.")) from error


def _results(response: ChatResponse[Any]) -> list[tuple[Content | None, Content]]:
    """Each result in the response, with its call if the response holds that too."""
    contents = [content for message in response.messages for content in message.contents]
    calls = {each.call_id: each for each in contents if each.type == "mcp_server_tool_call"}
    return [
        (calls.get(each.call_id), each)
        for each in contents
        if each.type in ("mcp_server_tool_result", "function_result")
    ]


def _take(
    results: list[tuple[Content | None, Content]], approved: Content
) -> tuple[str, bool] | None:
    for call, result in results:
        if result.call_id == approved.call_id or (
            call and call.tool_name == approved.name and call.arguments == approved.arguments
        ):
            results.remove((call, result))
            output = result.items if result.type == "function_result" else result.output
            return outcomes.text_of(outcomes.contents(output)), result.exception is not None
    return None
