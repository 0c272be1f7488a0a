"""What the GitHub Action works out about its job."""

import hashlib
import re
from collections.abc import Mapping
from datetime import timedelta

LONGEST_JOB = timedelta(hours=6)
"""A hosted runner's limit, and the default of any other."""
_TO_RUN = timedelta(minutes=30)
_JOB_TOKEN = re.compile(r"ghs_[\w.-]{20,}|ya29\.[\w.-]{20,}|gha-creds-\w+\.json")
"""GitHub's own token, Google's, and the file that Google's sign-in action writes."""
_AWS_SESSION = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_OF_ATTEMPT = ("SSH_AUTH_SOCK", "SSH_AGENT_PID")


def time_to_wait(given: timedelta | None, spent: timedelta, *, hosted: bool) -> timedelta:
    """How long a job that has run for `spent` can wait, and still run its command."""
    left = LONGEST_JOB - spent
    if left <= timedelta(0):  # So its limit is a longer one.
        left = LONGEST_JOB
    most = max(left - _TO_RUN, left / 2)
    return min(given, most) if given and hosted else given or most


def describe_environment(variables: Mapping[str, str], runner: Mapping[str, str]) -> str:
    """Name a workflow's variables, with a digest of their values that a re-run gives again.

    Any of them may be a secret. The digest is short, slow and keyed with the bot's token if the job
    has one, so that whoever reads a card cannot test a guess.
    """
    if not variables:
        return ""
    values = repr(sorted(_lasting(variables, runner).items())).encode()
    salt = f"{runner['GITHUB_RUN_ID']} {runner.get('NODGATE_TOKEN', '').strip()}".encode()
    digest = hashlib.pbkdf2_hmac("sha256", values, salt, 100_000, 6).hex()
    return f"{', '.join(sorted(variables))} (values {digest})"


def _lasting(variables: Mapping[str, str], runner: Mapping[str, str]) -> dict[str, str]:
    """Leave out what each attempt gets anew, and where this runner keeps its folders."""
    passing = _OF_ATTEMPT + (_AWS_SESSION if variables.get("AWS_SESSION_TOKEN") else ())
    lasting = {}
    for name, value in variables.items():
        text = _JOB_TOKEN.sub("", str(value))
        if temp := runner.get("RUNNER_TEMP"):
            text = re.sub(rf"{re.escape(temp)}/[0-9a-f-]{{36}}", "$RUNNER_TEMP/", text)
        for folder in ("RUNNER_TEMP", "RUNNER_TOOL_CACHE", "GITHUB_WORKSPACE"):
            if path := runner.get(folder):
                text = text.replace(path, f"${folder}")
        lasting[name] = "" if name in passing else text
    return lasting
