"""Commands that read from Redis: requests, the audit trail and its figures."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from nodgate.cli.options import AsJson, PolicyFile, RequestId

Since = Annotated[
    str | None, typer.Option(help="A date, 'last month', 7d, or an ISO time (UTC unless it says).")
]
Until = Annotated[str | None, typer.Option(help="Likewise; not included.")]
Format = Annotated[Literal["jsonl", "csv"], typer.Option(help="The output format.")]
_GOES_WITH = {
    "--from": ("--verify", "--checkpoint", "--public-key", "KEY"),
    "--verify": ("--since", "--checkpoint", "--old-keys", "--public-key", "KEY"),
    "--export": ("--since", "--until", "--old-keys"),
    "--public-key": (),
    "": ("--since", "--until", "--person", "--tool", "--request", "--json", "--format"),
}
"""What `audit` may be asked to do, and the options that each of those takes."""


def pending(as_json: AsJson = False) -> None:
    """List the pending requests, oldest first."""
    from nodgate.commands import show

    show.run(show.pending, as_json=as_json)


def show(id: RequestId, as_json: AsJson = False) -> None:
    """Show one request and its history."""
    from nodgate.commands import show

    show.run(show.show, id=id, as_json=as_json)


def audit(
    key: Annotated[
        str | None,
        typer.Argument(metavar="[KEY]", help="After --public-key: a key, or a file with keys."),
    ] = None,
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
            help="A file of earlier keys, one a line, beside NODGATE_OLD_KEYS.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the period with its seals.", dir_okay=False),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="With --verify: an export, in place of Redis."),
    ] = None,
    public_key: Annotated[
        bool, typer.Option("--public-key", help="Print it. With --verify: trust the KEY after it.")
    ] = False,
) -> None:
    """Stream the audit trail, oldest first, or verify or export it."""
    from nodgate.commands import audit, show
    from nodgate.commands import verify as proof

    given = {
        "--since": since,
        "--until": until,
        "--person": person,
        "--tool": tool,
        "--request": request,
        "--json": as_json,
        "--format": format != "jsonl",
        "--verify": verify,
        "--checkpoint": checkpoint,
        "--old-keys": old_keys,
        "KEY": key,
        "--export": export,
        "--from": source,
        "--public-key": public_key,
    }
    mode = next((name for name in _GOES_WITH if given.get(name)), "")
    for name in (name for name in given if given[name] and name not in (mode, *_GOES_WITH[mode])):
        raise typer.BadParameter(
            f"{name} does not go with {mode}." if mode else f"{name} needs --verify."
        )
    if verify and bool(key) != public_key:
        raise typer.BadParameter("Write --public-key KEY.")
    if source and not (verify and key):
        raise typer.BadParameter("Write --verify --from FILE --public-key KEY.")
    if source and key:
        return proof.verify_export(source, key, checkpoint)
    if verify:
        checks = {"checkpoint": checkpoint, "old_keys": old_keys, "key": key}
        return show.run(proof.verify_trail, since=since, **checks)
    if export:
        return show.run(
            proof.export_trail, file=export, since=since, until=until, old_keys=old_keys
        )
    if public_key:
        return proof.print_public_key()
    wanted = {"since": since, "until": until, "person": person, "tool": tool, "request": request}
    return show.run(audit.export, **wanted, format="json" if as_json else format)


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


def stats(
    period: Annotated[
        list[str] | None,
        typer.Argument(help="Such as 7d, last month, 2027-01 or since Monday, in UTC; else 30d."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print counts and waits, by tool, rule and approver."""
    from nodgate.commands import show
    from nodgate.commands.stats import print_stats

    show.run(print_stats, period=" ".join(period or ()), as_json=as_json)


def suggest(
    policy: PolicyFile = None,
    since: Annotated[str, typer.Option(help="How far back approvals count.")] = "30d",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of YAML.")] = False,
) -> None:
    """Print rules to paste for what people always approve."""
    from nodgate.commands import show
    from nodgate.commands.suggest import suggest

    show.run(suggest, file=policy, since=since, as_json=as_json)


COMMANDS = (pending, show, audit, report, parked, stats, suggest)
