"""Commands that sum up the audit trail: `stats` and `suggest`."""

from typing import Annotated

import typer

from nodgate.cli.options import AsJson, PolicyFile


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


COMMANDS = (stats, suggest)
