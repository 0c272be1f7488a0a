"""A model on loopback, in the protocols of three vendors. It asks for one shell command."""

import json

from aiohttp import web

DESCRIPTION = "Check the repository status"


class ModelMock:
    """`told` has the bodies of the requests that carried the command's result."""

    def __init__(self, command):
        self.command, self.told = command, []

    async def __aenter__(self):
        app = web.Application(client_max_size=2**24)
        app.router.add_post("/v1/messages", self._serving(_anthropic, "tool_result"))
        app.router.add_post("/v1/responses", self._serving(_openai, "function_call_output"))
        app.router.add_post("/v1beta/models/{method}", self._serving(_google, "functionResponse"))
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def _serving(self, events_for, result):
        async def serve(request):
            body = await request.text()
            if has_result := f'"{result}"' in body:
                self.told.append(body)
            command = self.command if json.loads(body).get("tools") and not has_result else None
            stream = "".join(
                (f"event: {event['type']}\n" if "type" in event else "")
                + f"data: {json.dumps(event)}\n\n"
                for event in events_for(command)
            )
            return web.Response(text=stream, content_type="text/event-stream")

        return serve


def _anthropic(command):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "m", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
    if command:
        arguments = json.dumps({"command": command, "description": DESCRIPTION})
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": arguments}
    stop = {"stop_reason": "tool_use" if command else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(command):
    text = {"type": "output_text", "text": "Finished."}
    item = {"type": "message", "role": "assistant", "content": [text]}
    if command:
        call = {"name": "exec_command", "arguments": json.dumps({"cmd": command})}
        item = {"type": "function_call", "call_id": "call_1", **call}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def _google(command):
    part = {"text": "Finished."}
    if command:
        arguments = {"command": command, "description": DESCRIPTION}
        part = {"functionCall": {"id": "call_1", "name": "run_shell_command", "args": arguments}}
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]
