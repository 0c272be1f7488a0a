"""`nodgate init`."""

import sys
from typing import Annotated

import typer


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


COMMANDS = (init,)
