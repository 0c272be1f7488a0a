"""Commands that read from Redis: `pending`, `show`, `audit`, `report` and `parked`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from nodgate.cli.options import AsJson, RequestId

Since = Annotated[
    str | None, typer.Option(help="A date, 'last month', 7d, or an ISO time (UTC unless it says).")
]
Until = Annotated[str | None, typer.Option(help="Likewise; not included.")]
Format = Annotated[Literal["jsonl", "csv"], typer.Option(help="The output format.")]


def pending(as_json: AsJson = False) -> None:
    """List the pending requests, oldest first."""
    from nodgate.commands import show

    show.run(show.pending, as_json=as_json)


def show(id: RequestId, as_json: AsJson = False) -> None:
    """Show one request and its history."""
    from nodgate.commands import show

    show.run(show.show, id=id, as_json=as_json)


def audit(
    since: Since = None,
    until: Until = None,
    person: Annotated[str | None, typer.Option(help="The user ID of who acted.")] = None,
    tool: Annotated[str | None, typer.Option(help="A tool's name, or a glob.")] = None,
    request: Annotated[str | None, typer.Option(help="A request's ID.")] = None,
    format: Format = "jsonl",
    as_json: Annotated[bool, typer.Option("--json", help="One JSON list instead.")] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check the trail against its seals instead.")
    ] = False,
    checkpoint: Annotated[
        str, typer.Option(help="With --verify: one from the log, which must still be there.")
    ] = "",
    old_keys: Annotated[
        Path | None,
        typer.Option(
            help="With --verify: a file of earlier signing keys, one a line.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
) -> None:
    """Stream the audit trail, oldest first, or verify it."""
    from nodgate.commands import audit, show
    from nodgate.commands.verify import verify_trail

    if verify and (until or person or tool or request or as_json):
        raise typer.BadParameter("--verify goes only with --since, --checkpoint and --old-keys.")
    if (checkpoint or old_keys) and not verify:
        raise typer.BadParameter("--checkpoint and --old-keys need --verify.")
    if verify:
        show.run(verify_trail, since=since, checkpoint=checkpoint, old_keys=old_keys)
        return
    wanted = audit.Filter(since=since, until=until, person=person, tool=tool, request=request)
    show.run(audit.export, wanted=wanted, format="json" if as_json else format)


def report(
    since: Since = None,
    until: Until = None,
    where: Annotated[
        str | None, typer.Option(help="A condition as in the policy, like 'args.amount > 1000'.")
    ] = None,
    format: Format = "csv",
) -> None:
    """Print a row for each request, and what became of it."""
    from nodgate.commands import report, show

    show.run(report.export, since=since, until=until, where=where, format=format)


def parked(
    retry: Annotated[bool, typer.Option("--retry", help="Queue them all again.")] = False,
    drop: Annotated[bool, typer.Option("--drop", help="Delete them all.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the work that the bot gave up on. A post to an archived channel is one case."""
    from nodgate.commands import show

    if retry and drop:
        raise typer.BadParameter("Choose --retry or --drop.")
    show.run(show.parked, retry=retry, drop=drop, as_json=as_json)


COMMANDS = (pending, show, audit, report, parked)
