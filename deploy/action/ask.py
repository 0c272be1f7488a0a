"""Calls `nodgate ask` with the action's inputs."""

import hashlib
import json
import os
import sys
import time
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import NoReturn

from nodgate.cli import main
from nodgate.commands.github_job import describe_environment, time_to_wait
from nodgate.commands.requester import NOBODY
from nodgate.commands.seconds import parse_seconds
from store.errors import NodgateError

EXAMPLE = '{"octocat": "U024BE7LH", "dependabot[bot]": null}'
env = os.environ
has_token = bool(env["NODGATE_TOKEN"].strip())


def fail(message: str) -> NoReturn:
    print(f"::error::{message}")
    sys.exit(1)


def person(account: str) -> str | None:
    """Find a GitHub account in `people`. One that is missing could approve its own run."""
    try:
        people = {name.lower(): who for name, who in json.loads(env["GATE_PEOPLE"]).items()}
    except (ValueError, AttributeError):
        fail(f'The input "people" must map GitHub accounts to Slack, like {EXAMPLE}.')
    who = people.get(account.lower(), "")
    if who is None or (who and isinstance(who, str)):
        return who
    fail(
        f'The input "people" does not say who {account} is. Add their Slack member ID or '
        "address, or null if no person is behind that account."
    )


def timeout() -> str:
    try:
        given = parse_seconds(env["GATE_TIMEOUT"]) if env["GATE_TIMEOUT"].strip() else None
    except NodgateError as error:
        fail(f'The input "timeout" is not usable. {error}')
    # The runner makes this folder for the job's first step.
    began = Path(env["GITHUB_EVENT_PATH"]).parent.stat().st_mtime
    is_hosted = env.get("RUNNER_ENVIRONMENT") == "github-hosted"
    wait = time_to_wait(given, timedelta(seconds=time.time() - began), hosted=is_hosted)
    return str(wait.total_seconds())


@cache
def details() -> dict[str, str]:
    """Tell this step from any other. A re-run must give the same."""
    matrix = json.loads(env["GATE_MATRIX"] or "null")
    folder = os.path.relpath(Path.cwd(), Path(env["GITHUB_WORKSPACE"]).resolve())
    variables = describe_environment(json.loads(env["GATE_ENV"] or "null") or {}, env)
    return {
        "command": env["GATE_RUN"].strip(),
        **({"matrix": json.dumps(matrix, ensure_ascii=False, sort_keys=True)} if matrix else {}),
        **({"folder": folder} if folder != "." else {}),
        **({"environment": variables} if variables else {}),
        "job": f"{env['GITHUB_WORKFLOW']} / {env['GITHUB_JOB']}",
        "commit": f"{env['GITHUB_REPOSITORY']} {env['GITHUB_REF']} {env['GITHUB_SHA']}",
    }


def label() -> str:
    """Name this step in a way that all runs share, whatever their commit, branch or tag."""
    step = [env[f"GITHUB_{name}"] for name in ("REPOSITORY", "WORKFLOW", "JOB", "ACTION")]
    leg = [details().get(name) for name in ("matrix", "folder")]
    return f"github-{hashlib.sha256(json.dumps([step, leg]).encode()).hexdigest()[:16]}"


def options() -> dict[str, str | None]:
    run, repository = env["GITHUB_RUN_ID"], env["GITHUB_REPOSITORY"]
    step = json.dumps([details(), env["GITHUB_ACTION"], env["GATE_TOOL"], env["GATE_ARGS"]])
    digest = hashlib.sha256(step.encode()).hexdigest()[:16]
    # A re-run keeps the run's ID and its actor, so it finds the same request.
    first, latest = env["GITHUB_ACTOR"], env["GITHUB_TRIGGERING_ACTOR"]
    names_people = has_token or env["GATE_PEOPLE"].strip()
    return {
        "key": env["GATE_KEY"] or f"github-{run}-{digest}",
        "args": env["GATE_ARGS"],
        "channel": env["GATE_CHANNEL"],
        "requester": (person(first) if has_token else None) or NOBODY,
        "retried-by": person(latest) if latest != first and names_people else None,
        # A person has asked for a re-run, so it is no repeat of a denied call.
        "session": f"{repository}/{run}/{env.get('GITHUB_RUN_ATTEMPT', 1)}",
        "label": label(),
        "sequence": run,
        "purpose": env["GATE_PURPOSE"],
        "link": f"{env['GITHUB_SERVER_URL']}/{repository}/actions/runs/{run}",
        "timeout": timeout(),
    }


# GitHub does not enforce `required`, and a secret that is not set arrives empty.
for variable in ("NODGATE_URL", "GATE_TOOL", "GATE_RUN"):
    if not env[variable].strip():
        name = variable.partition("_")[2].lower()
        fail(f'The input "{name}" is empty. If it is a secret, check that it is set.')
if not (has_token or env.get("ACTIONS_ID_TOKEN_REQUEST_URL")):
    fail(
        'The input "token" is empty. If it is a secret, check that it is set. To ask without one, '
        "give the job `permissions: {id-token: write}`."
    )
try:
    os.chdir(env["GATE_FOLDER"].strip() or ".")
except OSError as error:
    fail(f'The input "working-directory" is not usable: {error}')
sys.argv[1:] = [
    "ask",
    *(f"--{name}={value}" for name, value in options().items() if value),
    *(f"--detail={name}={text}" for name, text in details().items()),
    *(f"--attach={path.strip()}" for path in env["GATE_ATTACH"].splitlines() if path.strip()),
    *("--", env["GATE_TOOL"], "/usr/bin/env"),
    *("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", env["GATE_RUN"]),
]
main()
