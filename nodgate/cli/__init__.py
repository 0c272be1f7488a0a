"""The command line."""

import gc
import sys


def main() -> None:
    """Run a command. The hook skips Typer: it starts for each tool call, and must be quick."""
    if sys.argv[1:2] == ["hook"] and sys.argv[2:3] not in (["install"], ["uninstall"]):
        gc.disable()  # Nearly all that it allocates is modules, which stay.
        try:
            from nodgate.commands import hook
        except BaseException as error:
            print(f"nodgate blocked this call. Its hook did not start: {error!r}", file=sys.stderr)
            sys.exit(2)
        hook.run(sys.argv[2:])
    from nodgate.cli.app import run_app

    run_app()
