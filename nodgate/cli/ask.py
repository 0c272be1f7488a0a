"""Commands that call a running bot's API, `ask` and `start`; and `verify`, for its receipts."""

import secrets
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from nodgate.commands.seconds import parse_seconds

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
Wait = Annotated[
    bool,
    typer.Option("--wait/--no-wait", help="With --no-wait, 0 means only that it was sent."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the API's answer.")]


def ask(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="A tool that the policy knows.")],
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND]", help="Run once if approved, with NODGATE_RECEIPT."),
    ] = None,
    channel: ChannelOrDm = None,
    args: Annotated[str, typer.Option(metavar="JSON", help="What the card shows.")] = "{}",
    key: Annotated[
        str | None, typer.Option(help="The same key gives the same request. Default: a new one.")
    ] = None,
    requester: Annotated[
        str | None,
        typer.Option(
            metavar="WHO",
            help="Who wants it, and so cannot approve: a user ID, an address or nobody. Default: "
            "NODGATE_REQUESTER, or else whoever started the CI run, or else git's user.email.",
        ),
    ] = None,
    retried_by: Annotated[
        str | None, typer.Option(metavar="WHO", help="Who started the job again, if someone else.")
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its cards share a thread, and grants.")
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Names the step. A card says if a newer run was approved."
        ),
    ] = None,
    sequence: Annotated[
        int | None, typer.Option(metavar="N", help="The run's number, which says what is newer.")
    ] = None,
    purpose: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A sentence on why, for the card.")
    ] = None,
    link: Annotated[
        str | None, typer.Option(metavar="URL", help="A page for the card to link to.")
    ] = None,
    detail: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=TEXT", help="What else decides what runs, for the card."),
    ] = None,
    attach: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A plan or a diff, which the approver reads whole."),
    ] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="SECONDS", help="How long to wait for a yes.")
    ] = None,
    wait: Wait = True,
    as_json: AsJson = False,
) -> None:
    """Ask for approval in Slack. Calls NODGATE_URL with NODGATE_TOKEN.

    Exits with 0 if this caller took the yes, 1 on an error, 3 if denied, 4 if expired, 5 if
    cancelled, 6 if the yes was taken before, and 7 if COMMAND failed. Ctrl-C withdraws the request.
    """
    from nodgate.commands import ask

    if command and wait and as_json:
        raise typer.BadParameter("Choose --json or a COMMAND, whose output would mix with it.")
    fields = {
        "key": _key(key),
        "tool": tool,
        "channel": channel,
        "requester": requester,
        "retried_by": retried_by,
        "session": session,
        "label": label,
        "sequence": sequence,
        "purpose": purpose,
        "link": link,
        "details": _details(command or (), detail or ()),
        "timeout": None if timeout is None else parse_seconds(timeout).total_seconds(),
        "receipt": True,
        "attended": wait and key is None,  # Without a key, no retry could find it.
    }
    raise typer.Exit(ask.ask(fields, args, command or (), attach or (), wait=wait, as_json=as_json))


def start(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message for the agent.")],
    channel: Channel,
    key: Annotated[
        str | None, typer.Option(help="The same key continues the thread. Default: a new one.")
    ] = None,
    requester: Requester = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Start the agent in a Slack thread. Calls NODGATE_URL with NODGATE_TOKEN.

    With --wait, exits with 0 if all went well, 1 on an error, 3 if a call was denied, 4 if one
    expired, 5 if one was cancelled, 6 if this message was answered before, and 7 if a tool failed.
    Ctrl-C then deletes the run and withdraws its requests.
    """
    from nodgate.commands import ask

    fields = {"key": _key(key), "text": text, "channel": channel, "requester": requester}
    raise typer.Exit(ask.start(fields, wait=wait, as_json=as_json))


def verify(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="The tool that is about to run.")],
    public_key: Annotated[
        str,
        typer.Option(
            metavar="KEY", envvar="NODGATE_PUBLIC_KEY", help="The bot's, or a saved /v1/jwks.json."
        ),
    ],
    receipt: Annotated[str, typer.Option(metavar="JWT", envvar="NODGATE_RECEIPT")] = "",
    args: Annotated[str, typer.Option(metavar="JSON", help="Its arguments.")] = "{}",
    attach: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Each file that was attached.", exists=True, dir_okay=False
        ),
    ] = None,
) -> None:
    """Check offline that a receipt is for this call. Prints its claims, or exits with 1."""
    from nodgate.commands import receipts

    receipts.verify(receipt, tool, args, attach or (), public_key)


def _details(command: Sequence[str], given: Sequence[str]) -> dict[str, str]:
    details: dict[str, str] = {}
    for name, equals, text in (one.partition("=") for one in given):
        if not (name and equals) or name in details:
            raise typer.BadParameter("Write --detail as NAME=TEXT, like region=eu, each NAME once.")
        details[name] = text
    return ({"command": shlex.join(command)} if command else {}) | details


def _key(given: str | None) -> str:
    # An empty one, from a variable that CI did not set, is for the server to refuse.
    return secrets.token_hex(8) if given is None else given


COMMANDS = (ask, start, verify)
