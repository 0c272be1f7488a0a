"""The Typer app. Commands import what they need when they run, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from nodgate.cli import ask, check, gates, hook, login, override, serve, show
from nodgate.client import ClientError
from store.errors import NodgateError

app = typer.Typer(
    help="A Slack approval bot for Microsoft Agent Framework agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (serve, check, show, ask, gates, login, override):
    for command in module.COMMANDS:
        app.command()(command)
app.add_typer(hook.app, name="hook")


def _print_version(wanted: bool) -> None:
    if wanted:
        from bot.version import version

        print(f"nodgate {version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def run_app() -> None:
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # As on stderr: a terminal may know only ASCII.
    try:
        app(prog_name="nodgate")
    except (NodgateError, ClientError) as error:
        from nodgate.commands.terminal import say

        say(f"nodgate: {error}")  # It may quote a forged event, or a server's answer.
        sys.exit(1)
