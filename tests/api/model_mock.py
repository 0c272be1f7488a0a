"""A model on loopback, in the protocols of three vendors. It makes the calls of a script."""

import json
import secrets

from aiohttp import web


class ModelMock:
    """`script` has the calls to come, as (tool, arguments); `told` the body of the last request."""

    def __init__(self):
        self.script, self.told = [], ""

    async def __aenter__(self):
        app = web.Application(client_max_size=2**24)
        app.router.add_post("/v1/messages", self._serving(_anthropic))
        app.router.add_post("/v1/responses", self._serving(_openai))
        app.router.add_post("/v1beta/models/{method}", self._serving(_google))
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def _serving(self, events_for):
        async def serve(request):
            body, call = await request.text(), (None, None)
            if json.loads(body).get("tools"):
                self.told = body
                call = self.script.pop(0) if self.script else call
            stream = "".join(
                (f"event: {event['type']}\n" if "type" in event else "")
                + f"data: {json.dumps(event)}\n\n"
                for event in events_for(secrets.token_hex(6), *call)
            )
            return web.Response(text=stream, content_type="text/event-stream")

        return serve


def _anthropic(id, tool, arguments):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": id, "role": "assistant", "model": "mock", "content": [], "usage": usage}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(id, tool, arguments):
    text = {"type": "output_text", "text": "Finished."}
    item = {"type": "message", "role": "assistant", "content": [text]}
    if tool:
        namespace, _, name = tool.rpartition("__")
        item = {"call_id": f"call_{id}", "name": name}
        item |= {"namespace": namespace} if namespace else {}
        if isinstance(arguments, str):
            item |= {"type": "custom_tool_call", "input": arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(arguments)}
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id}},
    ]


def _google(id, tool, arguments):
    part = {"text": "Finished."}
    if tool:
        part = {"functionCall": {"id": f"call_{id}", "name": tool, "args": arguments}}
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]
