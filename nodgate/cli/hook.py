"""`nodgate hook install` and `uninstall`. The hook itself starts before Typer loads."""

from typing import Annotated

import typer

from nodgate.cli.ask import ChannelOrDm
from nodgate.cli.gates import Prefix
from nodgate.commands.seconds import parse_seconds

Agent = Annotated[str, typer.Argument(metavar="AGENT", help="claude, codex, gemini or cursor.")]
Project = Annotated[
    bool, typer.Option("--project", help="In this folder's settings, and not in your own.")
]
app = typer.Typer(help="Gate a coding agent's tool calls, as its hook.", rich_markup_mode=None)


@app.command()
def install(
    agent: Agent,
    project: Project = False,
    prompts_only: Annotated[
        bool, typer.Option("--prompts-only", help="Ask in Slack only where the agent would prompt.")
    ] = False,
    channel: ChannelOrDm = None,
    requester: Annotated[
        str | None,
        typer.Option(
            metavar="WHO",
            help='Your user ID or e-mail address, or "nobody". '
            "Default: NODGATE_REQUESTER, or else git's user.email.",
        ),
    ] = None,
    prefix: Prefix = "",
    timeout: Annotated[
        str, typer.Option(metavar="SECONDS", help="How long a call waits for a yes.")
    ] = "540",
) -> None:
    """Add the hook to an agent's settings, for NODGATE_URL and NODGATE_TOKEN, and try it."""
    from nodgate.commands.hook import install

    install.install(
        install.agent_named(agent),
        project=project,
        prompts_only=prompts_only,
        channel=channel,
        requester=requester,
        prefix=prefix,
        timeout=parse_seconds(timeout),
    )


@app.command()
def uninstall(agent: Agent, project: Project = False) -> None:
    """Take the hook out of an agent's settings, and delete its token."""
    from nodgate.commands.hook import install

    install.uninstall(install.agent_named(agent), project=project)
