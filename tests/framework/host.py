"""Serves cast.pay as Microsoft Foundry would, on loopback, and prints its port."""

import asyncio
import itertools
import os
import socket
import sys


def only_loopback(event, arguments):
    """The hosting packages can export telemetry; here they may reach nothing."""
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[1] if event == "socket.connect" else arguments
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "localhost"):
            raise OSError(f"The test host may not reach {address[0]}")


async def main():
    from agent_framework import Agent, Message
    from agent_framework_foundry_hosting import ResponsesHostServer
    from hypercorn.asyncio import serve
    from hypercorn.config import Config

    from bot.framework.adapt import call_pairing
    from tests.framework import cast
    from tests.support.models import ScriptedModel

    @cast.gated
    def fail():
        raise OSError(cast.effect("failed"))

    class Model(ScriptedModel):
        async def _reply(self, messages):
            if messages[-1].text == "break":
                raise OSError("no model")
            # Like a real client, leave out the host's approvals and join its one-call messages.
            messages = [each for each in messages if "approval" not in each.contents[0].type]
            joined = []
            for role, run in itertools.groupby(messages, lambda each: each.role):
                some = list(run)
                joined += (
                    some if role == "user" else [Message(role, call_pairing.contents_of(some))]
                )
            return await super()._reply(joined)

    agent = Agent(Model(), name="hosted", tools=[cast.pay, fail])
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    config = Config()
    config.bind = [f"fd://{listener.detach()}"]
    await serve(ResponsesHostServer(agent, configure_observability=None), config)


if __name__ == "__main__":
    os.environ.update(OTEL_SDK_DISABLED="true", AGENTSERVER_TASKS_BACKEND="local")
    sys.addaudithook(only_loopback)
    asyncio.run(main())
