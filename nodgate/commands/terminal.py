"""Printing for the commands. Other people's words cannot steer the terminal."""

import getpass
import json
import os
import re
import socket
import sys
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bot.text.characters import visible
from store.errors import NodgateError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    """Progress goes to stderr, which leaves stdout to the result or the command."""
    print(printable(" ".join(text.split())), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Other people's words, without a terminal's control characters."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


async def print_list(items: AsyncIterator[dict[str, Any]]) -> None:
    """A JSON list, an item at a time."""
    separator = "["
    async for item in items:
        print(f"{separator}{json.dumps(item)}", end="")
        separator = ",\n"
    print("[]" if separator == "[" else "]")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Cells stay text: neither markup nor a terminal's escape sequences get through."""
    table = Table(box=box.SIMPLE_HEAD, show_header=bool(headings), pad_edge=False, show_edge=False)
    for heading in headings or ("", ""):
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(visible(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    console.print(table)
    console.print()


def user_at_host() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user need not have a name.
        user = f"uid {os.getuid()}"
    return f"{user}@{socket.gethostname()}"


def read_arguments(text: str) -> dict[str, Any]:
    """The value of --args."""
    try:
        arguments, fault = json.loads(text, object_pairs_hook=_unique), ""
    except (ValueError, RecursionError) as error:
        arguments, fault = None, f" This is not JSON ({error})."
    if not isinstance(arguments, dict):
        raise NodgateError(f"""--args must be a JSON object, like '{{"env": "prod"}}'.{fault}""")
    return arguments


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers disagree on which of two values counts, so the other one could be acted on."""
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise NodgateError(f"--args: {name}: This name is given twice. Give it once.")
    return dict(pairs)
