"""The commands that check, explain and print a policy."""

from typing import Annotated

import typer

from nodgate.cli.options import Agent, PolicyFile


def check(agent: Agent = None, policy: PolicyFile = None) -> None:
    """Report what would go wrong, before a deploy. Errors exit non-zero."""
    from nodgate.commands.check import run_checks
    from nodgate.settings import load_settings

    if not run_checks(load_settings(nodgate_agent=agent, nodgate_policy=policy)):
        raise typer.Exit(1)


def explain(
    tool: str,
    args: Annotated[str, typer.Option(metavar="JSON", help="The call's arguments.")] = "{}",
    requester: Annotated[str, typer.Option(help="The user ID of who asks.")] = "",
    channel: Annotated[str, typer.Option(help="The ID of the channel.")] = "",
    policy: PolicyFile = None,
) -> None:
    """Print the rule that a call would get, and who is asked when."""
    from nodgate.commands.explain import print_explanation
    from nodgate.settings import load_settings

    print_explanation(load_settings(nodgate_policy=policy), tool, args, requester, channel)


def policy(
    version: Annotated[
        str | None, typer.Argument(help="A version, or its start. Without it, all are listed.")
    ] = None,
) -> None:
    """Print a version of the policy that has been in force."""
    from nodgate.commands.policy_versions import print_policy
    from nodgate.settings import load_settings

    print_policy(load_settings(), version)


COMMANDS = (check, explain, policy)
