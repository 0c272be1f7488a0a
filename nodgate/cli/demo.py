"""`nodgate demo`."""

from pathlib import Path
from typing import Annotated

import typer

from nodgate.cli.options import Agent
from store.errors import NodgateError


def demo(
    agent: Agent = None,
    policy: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Try this policy, with stand-ins for whom it names."),
    ] = None,
    tour: Annotated[
        bool, typer.Option("--tour", help="Play the main job in the terminal, check it, and exit.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The page's port; 0 takes any free one.")
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open the page.")] = False,
) -> None:
    """Try the bot in a local stand-in for Slack. AGENT defaults to a sample agent."""
    if tour and (agent is not None or policy):
        raise NodgateError("--tour plays the sample agent and policy; leave it out to try yours.")
    from nodgate.demo.running import play_tour, serve_page

    if not tour:
        serve_page(agent, policy, port=port, browser=not no_browser)
    elif not play_tour(port=port):
        raise typer.Exit(130)


COMMANDS = (demo,)
