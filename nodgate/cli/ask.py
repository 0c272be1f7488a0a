"""Commands that call a running bot's API: `ask` and `start`."""

import secrets
from typing import Annotated

import typer

Channel = Annotated[str, typer.Option(metavar="ID", help="The channel's ID, like C024BE91L.")]
ChannelOrDm = Annotated[
    str | None,
    typer.Option(
        metavar="ID", help="The channel's ID, like C024BE91L. Default: the requester's DM."
    ),
]
Requester = Annotated[
    str | None,
    typer.Option(metavar="WHO", help="The user ID or e-mail address of who wants it."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the API's answer.")]


def ask(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="A tool that the policy knows.")],
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND]", help="Run once if approved. Implies --wait."),
    ] = None,
    channel: ChannelOrDm = None,
    args: Annotated[str, typer.Option(metavar="JSON", help="What the card shows.")] = "{}",
    key: Annotated[
        str | None, typer.Option(help="The same key gives the same request. Default: a new one.")
    ] = None,
    requester: Requester = None,
    session: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its cards share a thread, and grants.")
    ] = None,
    purpose: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A sentence on why, for the card.")
    ] = None,
    link: Annotated[
        str | None, typer.Option(metavar="URL", help="A page for the card to link to.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the decision.")] = False,
    as_json: AsJson = False,
) -> None:
    """Ask for approval in Slack. Calls NODGATE_URL with NODGATE_TOKEN.

    Exits with 0 if approved, 1 on an error, 3 if denied, 4 if expired, 5 if cancelled, 6 if it was
    claimed before, and 7 if COMMAND failed. Ctrl-C withdraws the request.
    """
    from nodgate.commands import ask

    if command and as_json:
        raise typer.BadParameter("Choose --json or a COMMAND, whose output would mix with it.")
    fields = {"key": _key(key), "tool": tool, **destination(channel, requester)}
    fields |= {"session": session, "purpose": purpose, "link": link}
    wait = wait or bool(command)
    raise typer.Exit(ask.ask(fields, args, command or (), wait=wait, as_json=as_json))


def start(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message for the agent.")],
    channel: Channel,
    key: Annotated[
        str | None, typer.Option(help="The same key continues the thread. Default: a new one.")
    ] = None,
    requester: Requester = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the reply.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start the agent in a Slack thread. Calls NODGATE_URL with NODGATE_TOKEN.

    Exits with 0 if all went well, 1 on an error, 3 if a call was denied, 4 if one expired, 5 if one
    was cancelled, and 7 if a tool failed. Ctrl-C deletes the run and withdraws its requests.
    """
    from nodgate.commands import ask

    fields = {"key": _key(key), "text": text, "channel": channel, "requester": requester}
    raise typer.Exit(ask.start(fields, wait=wait, as_json=as_json))


def destination(channel: str | None, requester: str | None) -> dict[str, str | None]:
    """Check that a card has somewhere to go, and return the API's fields for that."""
    if channel is None and requester is None:
        raise typer.BadParameter("Missing option '--channel'. Or give --requester, for their DM.")
    return {"channel": channel, "requester": requester}


def _key(given: str | None) -> str:
    # An empty one, from a variable that CI did not set, is for the server to refuse.
    return secrets.token_hex(8) if given is None else given


COMMANDS = (ask, start)
