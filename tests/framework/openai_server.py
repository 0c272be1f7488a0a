"""A stand-in for OpenAI's two APIs on loopback. It obeys `!tool {json}` and refuses bad history."""

import itertools
import json
from contextlib import asynccontextmanager

from agent_framework import Content, Message
from aiohttp import web

from tests.support.models import MalformedHistoryError, check, obey


class OpenAIServer:
    def __init__(self):
        self.url = ""
        self.paths = []
        self.seen = []
        self.refused = []
        self.stored = {}
        self.ran = []
        self.failures = []
        """The HTTP statuses with which to answer the next requests."""
        self.retry_after = None
        self.window = None
        """The most characters that the model reads."""
        self.finish_reason = "stop"
        self._ids = itertools.count()

    async def handle(self, request):
        self.paths.append(request.path)
        body = await request.json()
        if self.failures:
            failure = _error(self.failures.pop(0), "The server had an error.")
            failure.headers.update({"Retry-After": self.retry_after} if self.retry_after else {})
            return failure
        try:
            if request.path.endswith("/chat/completions"):
                return self._complete(body)
            return self._respond(body)
        except OverflowError:
            text = "Your input exceeds the context window of this model."
            return _error(400, text, "context_length_exceeded")
        except MalformedHistoryError as error:
            self.refused.append(str(error))
            return _error(400, str(error))

    def _reply(self, messages):
        check(messages)
        size = sum(len(each.text or each.result or "") for m in messages for each in m.contents)
        if self.window and size > self.window:
            raise OverflowError
        self.seen.append(messages)
        reply = obey(messages)
        if isinstance(reply, str):
            return Message("assistant", [reply])
        for each in reply:
            each.call_id = f"call_{next(self._ids)}"
        return Message("assistant", reply)

    def _complete(self, body):
        reply = self._reply([_from_chat(message) for message in body["messages"]])
        calls = [
            {"id": c.call_id, "type": "function", "function": _function(c)} for c in _calls(reply)
        ]
        message = {"role": "assistant", "content": reply.text or None, "tool_calls": calls or None}
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "tool_calls" if calls else self.finish_reason,
        }
        head = {"id": f"chat_{next(self._ids)}", "created": 0, "model": "m"}
        return web.json_response(head | {"object": "chat.completion", "choices": [choice]})

    def _run_hosted(self, answer):
        tool = answer["approval_request_id"].removeprefix("mcpr_")
        self.ran.append(tool)
        outcome = {"error": "no such page"} if tool == "break" else {"output": "edited"}
        call = {"type": "mcp_call", "id": f"mcp_{tool}", "name": tool, "arguments": "{}"}
        return call | outcome | {"server_label": "wiki", "approval_request_id": f"mcpr_{tool}"}

    def _respond(self, body):
        previous = body.get("previous_response_id")
        if previous and previous not in self.stored:
            text = f"Previous response with id '{previous}' not found."
            return _error(400, text, "previous_response_not_found")
        messages = list(self.stored.get(previous, ()))
        hosted = [self._run_hosted(item) for item in body["input"] if item.get("approve")]
        for item in body["input"]:
            if item.get("type", "").startswith("mcp_"):
                continue
            message = _from_item(item)
            if _calls(message) and messages and _calls(messages[-1]):
                message.contents[:0] = messages.pop().contents
            messages.append(message)
        reply, name = self._reply(messages), f"resp_{next(self._ids)}"
        if body.get("store") is not False:
            self.stored[name] = [*messages, reply]
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        output = [
            {"type": "function_call", "id": f"fc_{c.call_id}", "call_id": c.call_id} | _function(c)
            for c in _calls(reply)
        ] or [{"type": "message", "id": f"msg_{name}", "role": "assistant", "content": [text]}]
        if reply.text == "Heard: hosted" and not hosted:
            asked = {"type": "mcp_approval_request", "server_label": "wiki", "arguments": "{}"}
            output = [asked | {"id": f"mcpr_{tool}", "name": tool} for tool in ("edit", "break")]
        output = [*hosted, *output]
        head = {"id": name, "object": "response", "created_at": 0, "model": "m"}
        return web.json_response(head | {"status": "completed", "output": output})


def _error(status, message, code=None):
    return web.json_response({"error": {"message": message, "code": code}}, status=status)


def _calls(message):
    return [each for each in message.contents if each.type == "function_call"]


def _function(call):
    return {"name": call.name, "arguments": call.arguments}


def _is_file(part):
    return "base64," in json.dumps(part) and part["type"] != "text"


def _texts(content):
    parts = [content] if isinstance(content, str) else content or []
    parts = [f"<{part['type']}>" if _is_file(part) else part for part in parts]
    if not all(isinstance(part, str) or "text" in part for part in parts):
        raise MalformedHistoryError(f"Unknown content in {json.dumps(content)}")
    return [part if isinstance(part, str) else part["text"] for part in parts]


def _result(call_id, content):
    result = Content.from_function_result(call_id, result="\n".join(_texts(content)))
    return Message("tool", [result])


def _from_chat(message):
    if message["role"] == "tool":
        return _result(message["tool_call_id"], message["content"])
    calls = [
        Content.from_function_call(each["id"], **each["function"])
        for each in message.get("tool_calls") or ()
    ]
    return Message(message["role"], [*_texts(message.get("content")), *calls])


def _from_item(item):
    if item.get("type") == "function_call_output":
        return _result(item["call_id"], item["output"])
    if item.get("type") == "function_call":
        call = Content.from_function_call(
            item["call_id"], item["name"], arguments=item["arguments"]
        )
        return Message("assistant", [call])
    return Message(item["role"], _texts(item["content"]))


@asynccontextmanager
async def listening(handler):
    """Serve every POST with the handler, on a free port of loopback; yields the URL."""
    app = web.Application(client_max_size=2**24)
    app.router.add_post("/{path:.*}", handler)
    runner = web.AppRunner(app, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
