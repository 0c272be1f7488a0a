"""Commands that decide through Redis alone, for when Slack is down: `override` and `cancel`."""

from typing import Annotated, Literal

import typer

from nodgate.cli.options import RequestId

Reason = Annotated[str, typer.Option(help="Why. The card and the audit trail show it.")]


def override(
    id: RequestId, verdict: Annotated[Literal["approve", "deny"], typer.Argument()], reason: Reason
) -> None:
    """Approve or deny a request without Slack. Its policy is skipped."""
    from nodgate.commands import override, show

    show.run(override.decide, id=id, verdict=verdict, reason=reason)


def cancel(id: RequestId, reason: Reason) -> None:
    """Cancel a request that has not started, without Slack."""
    from nodgate.commands import override, show

    show.run(override.decide, id=id, verdict="cancel", reason=reason)


COMMANDS = (override, cancel)
