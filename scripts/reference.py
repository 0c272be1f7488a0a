"""Write what the code knows into docs/reference. Run it as `python -m scripts.reference`.

It fills the table under each `<!-- generated: NAME -->`. A table's last column is written by
hand, in the page, and stays with its row's name. It also writes docs/policy.schema.json.
"""

import inspect
import json
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import typer.main

from bot.policy import callers, hours, keys, limits
from bot.text.durations import format_duration
from nodgate.cli.app import app
from nodgate.server.environment import OF_CALLERS
from nodgate.settings import Settings
from scripts.policy_schema import policy_schema
from store.records.requests import Status

ROOT = Path(__file__).parents[1]
Table = tuple[list[str], list[list[str]]]
"""The head, and rows that begin with a name and lack the last column."""

_BLOCK = re.compile(r"^<!-- generated: (.+) -->\n((?:\|.*\n)*)", re.M)
_COMPOSED_EVENTS = {
    "request": ["opened", "allowed", "edited", "passed_on", *set(Status) - {Status.PENDING}],
    "person": ["away", "absence_planned", "absence_called_off"],
    "login": ["confirmed", "ended"],
    "run": ["messaged", "deleted"],
}
"""Those whose names the source puts together, so that no search finds them."""


def policy_keys(name: str) -> Table:
    table = (vars(limits) | vars(hours) | vars(callers) | vars(keys))[name]
    rows = []
    for key, about in table.items():
        if table is keys.RULE and key in keys.DEFAULTS:
            continue
        row = [key, about.meaning + " Required." * about.required]
        if table in (keys.RULE, keys.DEFAULTS):
            row.append("any" if about.actions == keys.ACTIONS else ", ".join(about.actions))
        rows.append(row)
    return [*["Key", "Meaning", "Actions"][: len(rows[0])], "Notes"], rows


def variables() -> Table:
    rows = []
    for name, field in Settings.model_fields.items():
        value = field.default
        shown = format_duration(value) if isinstance(value, timedelta) else value
        rows.append([name.upper(), f"`{shown}`" if shown else ""])
    return ["Variable", "Default", "Meaning"], rows


def caller_variables() -> Table:
    of_options = [one.envvar for _, c in _commands() for one in c.params if one.envvar]
    return ["Variable", "Meaning"], [[name] for name in dict.fromkeys([*OF_CALLERS, *of_options])]


def routes() -> Table:
    """From openapi.json, which another test holds to what the bot serves."""
    paths = json.loads((ROOT / "docs/openapi.json").read_text("utf-8"))["paths"]
    return ["Route", "Does", "Notes"], [
        [f"{method.upper()} {path}", about["summary"]]
        for path, methods in paths.items()
        for method, about in methods.items()
    ]


def events() -> Table:
    names = {f"{kind}.{one}" for kind, ends in _COMPOSED_EVENTS.items() for one in ends}
    for package in ("bot", "handlers", "nodgate", "store"):
        for file in (ROOT / package).rglob("*.py"):
            source = file.read_text("utf-8")
            if "AuditEvent(" in source:
                names.update(re.findall(r'\bevent="(\w+\.\w+)"', source))
            names.update(re.findall(r'\.audit\(\s*"(\w+\.\w+)"', source))
            names.update(f"request.{one}" for one in re.findall(r'\.audit\(\s*"(\w+)"', source))
    return ["Event", "Details"], [[name] for name in sorted(names)]


def _commands(group: Any = None, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} ")
        else:
            yield prefix + name, command


def commands() -> Table:
    rows = []
    for name, command in _commands():
        arguments, options = [], []
        for one in command.params:
            if one.opts[0].startswith("-"):
                default = f"={one.default}" if one.default and one.default is not True else ""
                options.append(f"`{'/'.join(one.opts + one.secondary_opts)}{default}`")
            else:
                arguments.append((one.metavar or one.name.upper()).replace("|", r"\|"))
        summary = " ".join(inspect.cleandoc(command.help).partition("\n\n")[0].split())
        rows.append([" ".join([name, *arguments]), summary, " ".join(options)])
    return ["Command", "Does", "Options", "See"], rows


def _table(block: re.Match[str]) -> str:
    source, *arguments = block[1].split()
    head, rows = _SOURCES[source](*arguments)
    cells = [re.split(r"(?<!\\)\|", line)[1:-1] for line in block[2].splitlines()]
    notes = {row[0].strip(" `"): row[-1].strip() for row in cells}
    lines = [head, ["---"] * len(head)]
    lines += [[f"`{name}`", *rest, notes.get(name, "")] for name, *rest in rows]
    return f"<!-- generated: {block[1]} -->\n" + "".join(f"| {' | '.join(c)} |\n" for c in lines)


_SOURCES: dict[str, Any] = {
    source.__name__: source
    for source in (commands, policy_keys, variables, caller_variables, routes, events)
}


def renewed(page: str) -> str:
    return _BLOCK.sub(_table, page)


if __name__ == "__main__":
    for path in (ROOT / "docs/reference").glob("*.md"):
        path.write_text(renewed(path.read_text("utf-8")), "utf-8")
    schema = json.dumps(policy_schema(), indent=2)
    (ROOT / "docs/policy.schema.json").write_text(f"{schema}\n", "utf-8")
