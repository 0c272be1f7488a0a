"""Commands that put approvals in front of other agents: `hook` and `mcp`."""

from datetime import timedelta
from importlib.util import find_spec
from typing import Annotated

import typer

from nodgate.cli.ask import ChannelOrDm, Requester, destination
from store.errors import NodgateError

Prefix = Annotated[
    str, typer.Option(metavar="TEXT", help="Put before each tool's name, for the policy.")
]


def _duration(text: str) -> timedelta:
    """Read seconds, as the agents' own settings have them, or a duration such as 9m."""
    try:
        span = timedelta(seconds=float(text))
    except (ValueError, OverflowError):
        from bot.rules.durations import parse_duration

        try:
            span = parse_duration(text)
        except ValueError:
            span = timedelta(0)
    if span <= timedelta(0):
        raise typer.BadParameter("Give seconds, like 540, or a duration, like 9m.")
    return span


def hook(
    channel: ChannelOrDm = None,
    requester: Requester = None,
    prefix: Prefix = "",
    timeout: Annotated[
        timedelta | None,
        typer.Option(
            metavar="SECONDS",
            parser=_duration,
            help="When to withdraw and block. Keep it 10 s below the agent's own limit. "
            "Default: 540, or 50 for Gemini CLI and Cursor.",
        ),
    ] = None,
) -> None:
    """Gate a coding agent's tool calls, as its hook. Calls NODGATE_URL with NODGATE_TOKEN.

    Reads the agent's event on stdin. Exits with 0 if the call may run, and otherwise with 2.
    """
    options = destination(channel, requester)
    try:
        from nodgate.commands import hook
    except BaseException as error:  # Any other exit code would let the call through.
        raise typer.BadParameter(f"The hook could not start ({error!r}).") from error

    hook.run(options, prefix, timeout)


def mcp(
    server: Annotated[
        list[str],
        typer.Argument(metavar="-- COMMAND | URL", help="The MCP server to start, or its URL."),
    ],
    channel: ChannelOrDm = None,
    requester: Requester = None,
    prefix: Prefix = "",
    wait: Annotated[
        timedelta | None,
        typer.Option(
            metavar="SECONDS",
            parser=_duration,
            help='When to answer "still waiting". Keep it below the client\'s limit. Default: 45.',
        ),
    ] = None,
    http: Annotated[
        str | None,
        typer.Option(
            metavar="[HOST:]PORT", help="Serve HTTP to NODGATE_MCP_TOKENS, in place of stdio."
        ),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(metavar="'NAME: VALUE'", help="For a server at a URL. Fills in $VARIABLE."),
    ] = None,
) -> None:
    """Gate the tools of an MCP server. Calls NODGATE_URL with NODGATE_TOKEN."""
    options, address = destination(channel, requester), None if http is None else _address(http)
    if not find_spec("fastmcp"):
        raise NodgateError("This needs the mcp extra. In nodgate's folder: pip install '.[mcp]'")
    from nodgate.commands.mcp import proxy

    wait = wait or timedelta(seconds=45)
    proxy.run(server, header or (), options, prefix=prefix, wait=wait, http=address)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and int(port) < 2**16):
        raise typer.BadParameter("Write --http as 8000 or 0.0.0.0:8000.")
    return host.strip("[]") or "127.0.0.1", int(port)


COMMANDS = (hook, mcp)
