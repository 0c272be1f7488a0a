"""How far a grant on a command reaches: to its program and subcommand, or to that command alone."""

import re
import shlex

from bot.policy.describers import wrappers
from bot.policy.describers.usage import Reading, names
from bot.policy.describers.wrappers import Words

_EXACT_FLAGS = re.compile(r"--?(?:for(?:c|$)|hard|disc|exec|command|prefi|glob|locat|g$)")
"""git and npm take a long flag that is cut short."""
_DESTRUCTIVE = re.compile("delete|terminate|destroy|remove|(?:push|prune|purge|clea[nr]|fix|rm)$")
_REMOVERS = ("rm", "rimraf", "trash", "del", "del-cli")
_TASK_RUNNERS = ("npm", "pnpm", "yarn", "bun", "mise")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*", re.ASCII)


def prefix_of(words: Words) -> str | None:
    """The words that a grant would cover with any arguments. None if it must be exact."""
    program, texts = wrappers.program_of(words), [word.text for word in words]
    if name := wrappers.wrapper_of(words):
        inner = words[len(name) :]
        prefix = name in wrappers.RUNNERS and prefix_of(inner)
        return f"{shlex.join(texts[: len(name)])} {prefix}" if prefix else None
    does_anything = any(  # Or a tool starts one, as in `yarn node` and `nix develop -c rm`.
        wrappers.SHELL.fullmatch(name) or wrappers.INTERPRETER.fullmatch(name) or name in _REMOVERS
        for name in (program, *texts[1:])
    )
    is_forced = any(map(_EXACT_FLAGS.match, texts)) or wrappers.runs_more(words, 1)
    is_forced |= program == "git" and any(re.match(r"-[a-z]*[fC]|\+", text) for text in texts)
    if not words or texts[0].startswith("-") or does_anything or is_forced:
        return None
    if program in names("exact programs") or (program in wrappers.MANY_TARGETS and len(texts) > 2):
        return None
    if program in names("no subcommands"):
        return shlex.quote(texts[0])
    is_task = program in _TASK_RUNNERS and texts[1:2] == ["run"]
    is_deeper = (
        is_task or names("two levels") & {program, *texts[1:2]} or texts[:2] == ["uv", "pip"]
    )
    length = 4 if program in ("az", "gcloud") else 3 if is_deeper else 2
    named = texts[2 if is_task else 1 : length]
    # The word after them may be a subcommand too, as in `git lfs push`.
    is_destructive = any(map(_DESTRUCTIVE.match, [*named, *texts[length:][:1]]))
    if is_destructive or not names("exact subcommands").isdisjoint(named):
        return None
    return shlex.join(texts[:length]) if named and all(map(_SUBCOMMAND.fullmatch, named)) else None


def prefix_of_known(reading: Reading | None) -> str | None:
    """The same for a command of the table, which is None if its words do not fit its entry."""
    if not reading or not {"rm", "rmdir", "unlink", "truncate", "chmod", "ln"}.isdisjoint(
        reading.name
    ):
        return None
    return " ".join(reading.name)  # Its paths are judged by themselves.
