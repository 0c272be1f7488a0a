"""The commands that lead to a running bot: `demo`, `init` and `run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nodgate.cli.options import Agent, PolicyFile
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


def init(
    url: Annotated[
        str | None,
        typer.Option(help="Your server's public address, for signed HTTP instead of Socket Mode."),
    ] = None,
    guests: Annotated[
        bool,
        typer.Option("--guests", help="An app that Slack guests can use. It has no Stop button."),
    ] = False,
    coding: Annotated[
        bool, typer.Option("--coding", help="A policy for coding agents, and no agent of your own.")
    ] = False,
) -> None:
    """Write a starter agent, policy, .env and Slack manifest here. Nothing is overwritten."""
    from nodgate.commands.init import write_project
    from nodgate.settings import load_settings

    ask = sys.stdin.isatty() and sys.stdout.isatty()
    write_project(load_settings(), url, ask=ask, coding=coding, guests=guests)


def run(agent: Agent = None, policy: PolicyFile = None) -> None:
    """Serve an agent in Slack. AGENT defaults to agent.py:agent."""
    from nodgate.server.process import run_server
    from nodgate.settings import load_settings

    run_server(load_settings(nodgate_agent=agent, nodgate_policy=policy))


COMMANDS = (demo, init, run)
