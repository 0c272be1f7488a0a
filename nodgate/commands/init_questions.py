"""What `nodgate init` asks in a terminal. An empty answer leaves a value to be filled in later."""

import asyncio
import re

import typer

from handlers.slack.setup_checks import NoAnswerError, token_problem

_WANTED = {
    "SLACK_BOT_TOKEN": ("a bot token", "OAuth & Permissions > Bot User OAuth Token"),
    "SLACK_APP_TOKEN": (
        "an app-level token",
        "Basic Information > App-Level Tokens, with the scope connections:write",
    ),
    "SLACK_SIGNING_SECRET": ("a signing secret", "Basic Information > Signing Secret"),
}
"""For each variable: the kind of value that it takes, and where Slack shows that."""
_KINDS = {
    r"xoxb-[\w-]+": "a bot token",
    r"xapp-[\w-]+": "an app-level token",
    r"[0-9a-f]{32}": "a signing secret",
    r"xoxp-[\w-]+": "a user token",
    r"xoxe[.-][\w.-]+": "a configuration token or a rotating one",
    r"https://hooks\.\S+": "a webhook's address",
    r"\d+\.\d+": "a client ID",
    r"sk-[\w-]+": "a model's key",
}


def ask_admin() -> str:
    while answer := _ask("Your e-mail address in Slack, as the first admin"):
        if found := re.fullmatch(r"(?:.*<)?([\w.+'-]+@[\w-]+(?:\.[\w-]+)+)>?", answer):
            return found[1]
        typer.echo("That is not an e-mail address. Write it like ana@example.com.")
    return ""


def ask_if_alone() -> bool:
    typer.echo("Nobody may approve their own request, unless the policy sets self_approval.")
    return typer.confirm("Will you try it alone, and so approve your own?", default=False)


def ask_secret(variable: str, api_url: str) -> str:
    """Ask until the value is of the right kind and works."""
    wanted, place = _WANTED[variable]
    while answer := _ask(f"{variable}, from {place} (not shown)", hidden=True):
        value = answer.removeprefix(f"{variable}=").strip("\"'` ")
        kind = next((kind for form, kind in _KINDS.items() if re.fullmatch(form, value)), None)
        if kind != wanted:
            typer.echo(f"That is {f'{kind}, ' if kind else ''}not {wanted}.")
        elif variable == "SLACK_SIGNING_SECRET" or _is_accepted(value, api_url):
            return value
    return ""


def _is_accepted(token: str, api_url: str) -> bool:
    try:
        problem = asyncio.run(token_problem(token, api_url))
    except NoAnswerError as error:
        typer.echo(f"{error} The token is kept unchecked.")
        return True
    typer.echo(problem or "Slack accepts it.")
    return not problem


def _ask(question: str, *, hidden: bool = False) -> str:
    return str(typer.prompt(question, default="", show_default=False, hide_input=hidden)).strip()
