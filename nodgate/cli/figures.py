"""Commands that sum up the audit trail: `stats` and `suggest`."""

from typing import Annotated

import typer

from nodgate.cli.options import AsJson


def stats(
    period: Annotated[
        list[str] | None,
        typer.Argument(help="Such as 7d, last month, 2027-01 or since Monday, in UTC; else 30d."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print how many were asked, approved and denied, and the waits, by tool, rule and approver."""
    from nodgate.commands import show
    from nodgate.commands.stats import print_stats

    show.run(print_stats, period=" ".join(period or ()), as_json=as_json)


COMMANDS = (stats,)
