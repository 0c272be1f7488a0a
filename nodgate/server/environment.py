"""Slips in the environment and `.env` that the settings alone would pass over."""

import os
from collections.abc import Iterator
from pathlib import Path

from bot.policy.callers import OTHER_TOKENS, refusal
from bot.policy.errors import suggest
from bot.policy.misspellings import is_near
from bot.policy.model import Policy
from nodgate.settings import Settings, read_env_file
from store.findings import Finding
from store.records.calls import LOGIN, Caller

PREFIX = "NODGATE_"
OF_THE_BOT = tuple(name.upper() for name in Settings.model_fields)
OF_CALLERS = (
    *("NODGATE_URL", "NODGATE_TOKEN", "NODGATE_REQUESTER", "NODGATE_MCP_TOKENS"),
    *("NODGATE_RECEIPT", "NODGATE_PUBLIC_KEY"),
)
_SLEEPS = (
    "An Eco web dyno sleeps after 30 minutes without HTTP, and Socket Mode brings none. Put "
    "`worker: exec nodgate run` in the Procfile, and run: heroku ps:scale web=0 worker=1"
)


def findings(settings: Settings) -> Iterator[Finding]:
    in_file = {name.upper() for name, value in read_env_file(Path(".env")).items() if value}
    given = {name.upper() for name, value in os.environ.items() if value}
    ours = {name for name in given if name.startswith(PREFIX)}
    for name in sorted((in_file | ours) - {*OF_THE_BOT, *OF_CALLERS}):
        # Kubernetes sets NODGATE_PORT and more for a service of our name.
        among = [one for one in OF_THE_BOT if name in in_file or one.startswith(PREFIX)]
        meant = next((one for one in among if _means(name, one)), "")
        is_ours = name.startswith(PREFIX) or meant.startswith(PREFIX)
        if meant and (is_ours or meant not in given):
            yield Finding(f"nodgate reads no {name}; move its value to {meant}.", fatal=is_ours)
        elif name in in_file & ours:
            yield Finding(f"nodgate reads no {name}; correct it, unless your own code reads it.")
    needs_port = settings.slack_signing_secret and not settings.slack_app_token
    if os.environ.get("DYNO", "").startswith("web.") and not (needs_port or settings.api_tokens):
        yield Finding(_SLEEPS)


def caller_findings(settings: Settings, policy: Policy) -> Iterator[Finding]:
    """A name that is misspelt under `callers` would leave its token refused, or unbound."""
    tokens = {name for name, _ in settings.api_tokens}
    for name, rule in policy.callers.items() if tokens else ():
        if not (name in (*tokens, LOGIN, OTHER_TOKENS) or rule.repositories):
            hint = suggest(name, tokens - policy.callers.keys(), "Add the token, or remove it.")
            yield Finding(f"callers lists {name}, but NODGATE_API_TOKENS has no such name. {hint}")
    for name in sorted(tokens):
        if why := refusal(policy.callers, Caller(name=name))[1]:
            yield Finding(f"The token {name} can ask for nothing. {why}")


def _means(name: str, known: str) -> bool:
    if name.startswith(PREFIX):
        return is_near(name.removeprefix(PREFIX), known.removeprefix(PREFIX))
    return is_near(name, known)
