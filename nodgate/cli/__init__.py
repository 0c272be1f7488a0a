"""The command line."""

import sys
from typing import Annotated


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nodgate {version('nodgate')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. The hook skips Typer: it starts for each tool call, and must be quick."""
    if sys.argv[1:2] == ["hook"]:
        try:
            from nodgate.commands import hook
        except BaseException as error:
            print(f"nodgate blocked this call. Its hook did not start: {error!r}", file=sys.stderr)
            sys.exit(2)
        hook.run(sys.argv[2:])
    from nodgate.cli.app import run_app

    run_app()
