"""The hook's options. It starts for each tool call, and has no time for Typer, or argparse."""

from collections.abc import Callable, Sequence

from nodgate.client.connection import Connection
from store.errors import NodgateError

HELP = """\
usage: nodgate hook [OPTIONS]

Gate a coding agent's tool calls. Reads the agent's event on stdin, and exits
with 0 for a yes, and otherwise with 2.

  --channel ID       The channel's ID. Default: the requester's DM.
  --requester WHO    The user ID or e-mail address of who wants it, or "nobody".
                     Default: NODGATE_REQUESTER, or else git's user.email.
  --prefix TEXT      Put before each tool's name.
  --timeout SECONDS  When to withdraw and block. Keep it 10 s below the agent's
                     own limit. Default: 540, or 50 for Gemini CLI and Cursor.
  --url URL          The bot's address. Default: NODGATE_URL.
  --token-file FILE  Holds the token. Default: NODGATE_TOKEN, or a login.

To set it up: nodgate hook install AGENT. To undo that: uninstall."""
_NAMES = ("--channel", "--requester", "--prefix", "--timeout", "--url", "--token-file")
Options = dict[str, str]
"""By name, without the leading dashes."""


def parse(words: Sequence[str]) -> Options:
    options, rest = {}, iter(words)
    for name, joined, value in (word.partition("=") for word in rest):
        if name not in _NAMES:
            raise NodgateError(f"The hook's command is wrong: there is no option {name}.")
        if not joined and (value := next(rest, "--")).startswith("--"):
            raise NodgateError(f"The hook's command is wrong: {name} needs a value.")
        options[name.removeprefix("--")] = value
    return options


def connect(options: Options, warn: Callable[[str], None]) -> Connection:
    token = None
    if path := options.get("token-file"):
        try:
            with open(path, encoding="utf-8-sig") as file:
                token = file.read()
        except OSError as error:
            why = f"Cannot read {path} ({error.strerror})."
            raise NodgateError(f"{why} Ask your user to install the hook again.") from error
    return Connection(options.get("url"), token, warn)
