"""The hook's options. Typer takes longer to load than the hook may take."""

import argparse
import os
from collections.abc import Callable, Sequence
from typing import NoReturn

from nodgate.client.connection import Connection
from store.errors import NodgateError


class Options(argparse.Namespace):
    channel: str | None
    requester: str | None
    prefix: str
    timeout: str | None
    url: str | None
    token_file: str | None

    def connect(self, warn: Callable[[str], None]) -> Connection:
        # Never from `.env`: the agent can write that file, and so name a server that says yes.
        url, token = self.url or os.environ.get("NODGATE_URL"), os.environ.get("NODGATE_TOKEN")
        if self.token_file:
            try:
                with open(self.token_file, encoding="utf-8-sig") as file:
                    token = file.read()
            except OSError as error:
                why = f"Cannot read {self.token_file} ({error.strerror})."
                raise NodgateError(f"{why} Ask your user to install the hook again.") from error
        return Connection(url, token, warn)


class Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(
            prog="nodgate hook",
            allow_abbrev=False,
            add_help=False,
            description="Gate a coding agent's tool calls. Reads the agent's event on stdin, and "
            "exits with 0 for a yes, and otherwise with 2.",
            epilog="To set it up: nodgate hook install AGENT. To undo that: uninstall.",
        )
        add = self.add_argument
        add("--channel", metavar="ID", help="The channel's ID. Default: the requester's DM.")
        add(
            "--requester",
            metavar="WHO",
            help='The user ID or e-mail address of who wants it, or "nobody". '
            "Default: NODGATE_REQUESTER, or else git's user.email.",
        )
        add("--prefix", metavar="TEXT", default="", help="Put before each tool's name.")
        add(
            "--timeout",
            metavar="SECONDS",
            help="When to withdraw and block. Keep it 10 s below the agent's own limit. "
            "Default: 540, or 50 for Gemini CLI and Cursor.",
        )
        add("--url", metavar="URL", help="The bot's address. Default: NODGATE_URL.")
        add(
            "--token-file",
            metavar="FILE",
            help="Holds the token. Default: NODGATE_TOKEN, or a login.",
        )

    def error(self, message: str) -> NoReturn:
        raise NodgateError(f"The hook's command is wrong: {message}")


def parse(words: Sequence[str]) -> Options:
    return Parser().parse_args(words, Options())
