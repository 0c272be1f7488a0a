"""How far a grant on a command reaches: to its program and subcommand, or to that command alone."""

import re
import shlex

from bot.policy.describers import wrappers
from bot.policy.describers.usage import Reading
from bot.policy.describers.wrappers import Words


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


_EXACT_PROGRAMS = _set(
    """shred dd mkfs chown chgrp kill killall pkill curl wget nc ncat socat
    http https scp sftp rsync ftp telnet source . export unset alias set declare read gawk
    tar zip unzip patch install java open crontab at systemctl launchctl mount fd dropdb"""
)
_EXACT_SUBCOMMANDS = _set(
    """push reset clean checkout restore rebase filter-branch update-ref config clone bisect rm rmi
    remove delete destroy drop clear prune purge kill apply publish unpublish merge exec eval api
    cp sync run x dlx down uninstall drain difftool mergetool"""
)
"""Their arguments decide what is lost or what runs. `run` is here unless it names a task."""
_EXACT_FLAGS = re.compile(r"--?(?:force|hard|discard|exec|command|prefix|global|location|g$)")
_REMOVERS = _set("rm rimraf trash del del-cli")
_TASK_RUNNERS = _set("npm pnpm yarn bun mise")
_TWO_LEVELS = _set(
    """gh glab aws az gcloud mod tool compose stash remote worktree submodule container image
    volume network system state workspace rollout"""
)
"""Programs and subcommands that have subcommands of their own."""
_NO_SUBCOMMANDS = _set(
    """pytest tox nox mypy pyright flake8 pylint black isort sphinx-build tsc eslint prettier jest
    vitest mocha gofmt goimports staticcheck rustfmt rspec rubocop phpunit shellcheck ctest"""
)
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
    is_forced |= program == "git" and not {"-f", "-C"}.isdisjoint(texts)
    if not words or texts[0].startswith("-") or does_anything or is_forced:
        return None
    if program in _EXACT_PROGRAMS or (program in wrappers.MANY_TARGETS and len(texts) > 2):
        return None
    if program in _NO_SUBCOMMANDS:
        return shlex.quote(texts[0])
    is_task = program in _TASK_RUNNERS and texts[1:2] == ["run"]
    is_deeper = is_task or _TWO_LEVELS & {program, *texts[1:2]} or texts[:2] == ["uv", "pip"]
    length = 4 if program in ("az", "gcloud") else 3 if is_deeper else 2
    named = texts[2 if is_task else 1 : length]
    if named and all(map(_SUBCOMMAND.fullmatch, named)) and _EXACT_SUBCOMMANDS.isdisjoint(named):
        is_destructive = any(re.match("delete|terminate|destroy|remove", text) for text in named)
        return None if is_destructive else shlex.join(texts[:length])
    return None


def prefix_of_known(reading: Reading | None) -> str | None:
    """The same for a command of the table, which is None if its words do not fit its entry."""
    if not reading or not {"rm", "rmdir", "unlink", "truncate", "chmod", "ln"}.isdisjoint(
        reading.name
    ):
        return None
    return " ".join(reading.name)  # Its paths are judged by themselves.
