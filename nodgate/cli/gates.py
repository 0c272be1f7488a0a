"""`nodgate mcp`, which puts approvals in front of an MCP server."""

from importlib.util import find_spec
from typing import Annotated

import typer

from nodgate.cli.ask import ChannelOrDm
from nodgate.commands.seconds import parse_seconds
from store.errors import NodgateError

Prefix = Annotated[
    str, typer.Option(metavar="TEXT", help="Put before each tool's name, for the policy.")
]


def mcp(
    server: Annotated[
        list[str],
        typer.Argument(metavar="-- COMMAND | URL", help="The MCP server to start, or its URL."),
    ],
    channel: ChannelOrDm = None,
    requester: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]WHO",
            help='The user ID or e-mail address of who wants it, or "nobody". Default: '
            "NODGATE_REQUESTER, or else git's user.email. With --http, give it for each token.",
        ),
    ] = None,
    prefix: Prefix = "",
    wait: Annotated[
        str,
        typer.Option(
            metavar="SECONDS",
            help='When to answer "still waiting". Keep it below the client\'s limit.',
        ),
    ] = "25",
    timeout: Annotated[
        str, typer.Option(metavar="SECONDS", help="How long a call waits for a yes, in all.")
    ] = "1h",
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
    options = {"channel": channel, "timeout": parse_seconds(timeout).total_seconds()}
    address = None if http is None else _address(http)
    if not find_spec("mcp"):
        raise NodgateError("This needs the mcp extra. In nodgate's folder: pip install '.[mcp]'")
    from nodgate.commands.mcp import proxy

    proxy.run(
        server,
        header or (),
        options,
        requesters=requester or (),
        prefix=prefix,
        wait=parse_seconds(wait),
        http=address,
    )


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and int(port) < 2**16):
        raise typer.BadParameter("Write --http as 8000 or 0.0.0.0:8000.")
    return host.strip("[]") or "127.0.0.1", int(port)


COMMANDS = (mcp,)
