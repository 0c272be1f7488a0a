"""A scripted chat client that refuses malformed history, as a real provider does.

model = ScriptedModel(call("pay", amount=5), "Paid.")   one reply for each model call
model = ScriptedModel()                                  obeys the message; see `obey`
"""

import inspect
import json
import re

from agent_framework import (
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    FunctionInvocationLayer,
    Message,
    ResponseStream,
)


class MalformedHistoryError(Exception):
    pass


def call(tool, raw=None, /, **arguments):
    """A tool call; `raw` is sent in place of the arguments' JSON."""
    return Content.from_function_call("", tool, arguments=raw or json.dumps(arguments))


def script(*calls):
    """The message that makes `obey` send these calls."""
    return " ".join(f"!{each.name} {each.arguments}" for each in calls)


def obey(messages):
    """Calls each `!tool {json}` of a new message; then repeats the results it was given."""
    if messages[-1].role == "tool":
        start = max((i for i, each in enumerate(messages) if each.role != "tool"), default=-1)
        return "Results: " + " | ".join(results(messages[start + 1 :]))
    text = messages[-1].text
    calls = [call(*found) for found in re.findall(r"!(\w+) (\{.*?)(?= !\w+ \{|$)", text, re.S)]
    return calls or f"Heard: {text}"


def results(messages):
    return [
        content.result
        for message in messages
        for content in message.contents
        if content.type == "function_result"
    ]


def check(messages):
    """Raise unless each call has sound arguments and is directly followed by one result."""
    waiting = []
    for message in messages:
        if waiting and message.role != "tool":
            raise MalformedHistoryError(f"No result for {waiting} before a {message.role} message")
        for content in message.contents:
            if (content.type == "function_result") != (message.role == "tool"):
                raise MalformedHistoryError(f"{content.type} in a {message.role} message")
            if content.type == "function_call":
                if content.call_id in waiting:
                    raise MalformedHistoryError(f"Two calls with the ID {content.call_id}")
                waiting.append(content.call_id)
                check_arguments(content.arguments)
            elif content.type == "function_result":
                if content.call_id not in waiting:
                    raise MalformedHistoryError(f"A result for {content.call_id} without a call")
                waiting.remove(content.call_id)
                str(content.result).encode()
            elif content.type == "text":
                content.text.encode()
            elif content.type not in ("data", "uri"):
                raise MalformedHistoryError(f"Unknown content {content.type}")
    if waiting:
        raise MalformedHistoryError(f"No result for {waiting}")


def check_arguments(arguments):
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
        json.dumps({**parsed}, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, TypeError, RecursionError) as error:
        raise MalformedHistoryError(f"Unreadable arguments: {error}") from error


class BareModel(FunctionInvocationLayer, BaseChatClient):
    """The same client without chat middleware, as people often write their own."""

    def __init__(self, *replies, only_streams=False, **kwargs):
        super().__init__(**kwargs)
        self.replies = list(replies)
        self.only_streams = only_streams
        self.seen = []

    def _inner_get_response(self, *, messages, stream, options, **kwargs):
        async def respond():
            return ChatResponse(messages=[Message("assistant", await self._reply(list(messages)))])

        async def updates():
            for content in await self._reply(list(messages)):
                for piece in _pieces(content):
                    yield ChatResponseUpdate(role="assistant", contents=[piece])

        if stream or self.only_streams:
            return ResponseStream(updates(), finalizer=ChatResponse.from_updates)
        return respond()

    async def _reply(self, messages):
        check(messages)
        self.seen.append(messages)
        reply = self.replies.pop(0) if self.replies else obey
        if callable(reply):
            reply = reply(messages)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, Exception):
            raise reply
        contents = [
            Content.from_text(each) if isinstance(each, str) else each
            for each in (reply if isinstance(reply, list) else [reply])
        ]
        for number, content in enumerate(contents):
            if content.type == "function_call":
                # Like many real models, this one reuses its IDs in every turn.
                content.call_id = content.call_id or f"call_{number}"
        return contents


class _WithChatMiddleware(ChatMiddlewareLayer, BaseChatClient):
    pass


class ScriptedModel(BareModel, _WithChatMiddleware):
    """Each reply is text, a call, a list of those, an exception, or a function of the messages.

    When the replies run out, it obeys. `seen` holds the history of each call.
    """


def _pieces(content):
    if content.type == "text":
        return [Content.from_text(part) for part in (content.text[:3], content.text[3:])]
    if content.type == "function_call":
        return [
            Content.from_function_call(content.call_id, content.name, arguments=part)
            for part in (content.arguments[:3], content.arguments[3:])
        ]
    return [content]
