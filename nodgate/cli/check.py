"""The commands that check, test and print a policy."""

# ruff: noqa: PT028
# `test` is a command, which the linter takes for a test.

from pathlib import Path
from typing import Annotated

import typer

from nodgate.cli.options import Agent, AsJson, PolicyFile
from store.errors import NodgateError


def check(
    agent: Agent = None,
    policy: PolicyFile = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Use no Slack token, Redis or model, as in CI.")
    ] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Also call the model once, and DM an admin a test card.")
    ] = False,
    wait: Annotated[
        str, typer.Option(metavar="DURATION", help="How long --live waits for the admin.")
    ] = "5m",
) -> None:
    """Report what would go wrong, before a deploy. Errors exit non-zero."""
    from bot.text.durations import parse_duration
    from nodgate.commands.check import run_checks
    from nodgate.settings import load_settings

    if offline and live:
        raise NodgateError("--offline and --live exclude each other; give one of them.")
    try:
        patience = parse_duration(wait)
    except ValueError as error:
        raise NodgateError(f"--wait: {error}") from error
    settings = load_settings(nodgate_agent=agent, nodgate_policy=policy)
    if not run_checks(settings, offline=offline, live=patience if live else None):
        raise typer.Exit(1)


def explain(
    tool: Annotated[str, typer.Argument(help="The tool, unless --events is given.")] = "",
    args: Annotated[str, typer.Option(metavar="JSON", help="The call's arguments.")] = "{}",
    requester: Annotated[str, typer.Option(help="The user ID of who asks.")] = "",
    channel: Annotated[str, typer.Option(help="The ID of the channel.")] = "",
    caller: Annotated[str, typer.Option(help="A token's name, login, or a name of jobs.")] = "",
    job: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Like ref=refs/heads/main.")
    ] = None,
    at: Annotated[
        str, typer.Option(metavar="TIME", help='When, like "2027-01-09 10:00 Europe/Berlin".')
    ] = "",
    events: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A coding agent's hook events, one a line; - for stdin."),
    ] = None,
    policy: PolicyFile = None,
    as_json: AsJson = False,
) -> None:
    """Print the rule that a call would get, and who is asked when."""
    from nodgate.commands.explain import print_explanation
    from nodgate.settings import load_settings

    if bool(tool) == bool(events):
        raise typer.BadParameter("Give either a tool or --events.")
    settings = load_settings(nodgate_policy=policy)
    print_explanation(
        settings,
        events or tool,
        args,
        requester,
        channel,
        at=at,
        caller=caller,
        job=job or (),
        as_json=as_json,
    )


def test(
    file: Annotated[Path, typer.Argument(help="The cases.")] = Path("approvals.test.yaml"),
    policy: PolicyFile = None,
) -> None:
    """Run cases against the policy. A difference exits with 1."""
    from nodgate.commands.run_cases import run_cases
    from nodgate.settings import load_settings

    if not run_cases(load_settings(nodgate_policy=policy), file):
        raise typer.Exit(1)


def replay(
    policy: PolicyFile = None,
    since: Annotated[str, typer.Option(help="How far back, like 30d, or a date.")] = "30d",
    as_json: AsJson = False,
) -> None:
    """List past requests that a policy would treat differently."""
    from nodgate.commands.replay import print_replay
    from nodgate.settings import load_settings

    print_replay(load_settings(nodgate_policy=policy), since, as_json=as_json)


def policy(
    version: Annotated[
        str | None, typer.Argument(help="A version, or its start. Without it, all are listed.")
    ] = None,
) -> None:
    """Print a version of the policy that has been in force."""
    from nodgate.commands import policy_versions, show

    show.run(policy_versions.print_policy, wanted=version)


COMMANDS = (check, explain, test, replay, policy)
