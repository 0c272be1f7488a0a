"""Commands that act through Redis alone: `override`, `cancel` and `erase`."""

import sys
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


def erase(
    text: Annotated[
        str | None, typer.Option(help="Such as a leaked secret. With -, it is read from stdin.")
    ] = None,
    person: Annotated[str | None, typer.Option(metavar="ID", help="A user ID.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase. It cannot be undone.")] = False,
) -> None:
    """Take a text or a person's data out of all that is stored. Without --yes, only show where."""
    from nodgate.commands import erase, show

    if bool(text) == bool(person):
        raise typer.BadParameter("Give either --text or --person.")
    text = sys.stdin.read().removeprefix("\ufeff") if text == "-" else text
    show.run(erase.erase, text=text, person=person, acts=yes)


COMMANDS = (override, cancel, erase)
