"""Commands that read from Redis: `pending`, `show`, `audit` and `parked`."""

from typing import Annotated, Literal

import typer

from nodgate.cli.options import AsJson, RequestId


def pending(as_json: AsJson = False) -> None:
    """List the pending requests, oldest first."""
    from nodgate.commands import show

    show.run(show.pending, as_json=as_json)


def show(id: RequestId, as_json: AsJson = False) -> None:
    """Show one request and its history."""
    from nodgate.commands import show

    show.run(show.show, id=id, as_json=as_json)


def audit(
    since: Annotated[
        str | None,
        typer.Option(help="A date, an ISO time (UTC unless it says), or an age like 7d."),
    ] = None,
    until: Annotated[str | None, typer.Option(help="Likewise; not included.")] = None,
    person: Annotated[str | None, typer.Option(help="The user ID of who acted.")] = None,
    tool: Annotated[str | None, typer.Option(help="A tool's name, or a glob.")] = None,
    request: Annotated[str | None, typer.Option(help="A request's ID.")] = None,
    format: Annotated[Literal["jsonl", "csv"], typer.Option(help="The output format.")] = "jsonl",
    as_json: Annotated[bool, typer.Option("--json", help="One JSON list instead.")] = False,
) -> None:
    """Stream the audit trail, oldest first."""
    from nodgate.commands import audit, show

    wanted = audit.Filter(since=since, until=until, person=person, tool=tool, request=request)
    show.run(audit.export, wanted=wanted, format="json" if as_json else format)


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


COMMANDS = (pending, show, audit, parked)
