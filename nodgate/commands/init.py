"""`nodgate init`: writing a starter project. Nothing is overwritten."""

import json
import secrets
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nodgate.commands import init_questions
from nodgate.commands.deployable import deployment_advice, deployment_files
from nodgate.manifest import manifest
from nodgate.settings import Settings
from store.errors import NodgateError

_STARTERS = {
    "agent.py": "agent.py.txt",
    "approvals.yaml": "approvals.yaml",
    "approvals.test.yaml": "approvals.test.yaml",
    ".env": "env.txt",
}
_PRIVATE = (".env", ".nodgate/")
_SOMEONE = "you@example.com"
_SET_KEY = (
    "In .env, set NODGATE_SIGNING_KEY to a long random text, as from: openssl rand -base64 32. "
    "Otherwise the bot token signs the audit trail and receipts."
)
_KEEP_OLD_KEY = (
    "If the bot has run before, put the key or bot token that it had in NODGATE_OLD_KEYS."
)
_CODING_STEPS = (
    "In approvals.yaml, put in your own admins and approvers.",
    "nodgate run",
    "Where the agent runs: nodgate login URL. Or set NODGATE_TOKEN to coding's token in .env.",
    "nodgate hook install claude, or codex, gemini or cursor",
)
_FOLDER = Path(__file__).parent.parent / "starter"


def write_project(
    settings: Settings, url: str | None, *, ask: bool, coding: bool = False, guests: bool = False
) -> None:
    """Write each file that is missing. With `ask`, first ask for what they need."""
    if url and not url.startswith("https://"):
        raise NodgateError("--url must start with https://, because Slack calls nothing else.")
    events = url and url.rstrip("/").removesuffix("/slack/events") + "/slack/events"
    app = manifest(command=settings.nodgate_command, url=events, guests=guests)
    create_app = (
        "Create the Slack app with this link, which fills in slack-manifest.json, and install it "
        f"to your workspace:\n\n{_link_to_create(app)}\n"
    )
    has_policy, has_env = Path("approvals.yaml").exists(), Path(".env").exists()
    env = dict.fromkeys(
        ("SLACK_BOT_TOKEN", "SLACK_SIGNING_SECRET" if url else "SLACK_APP_TOKEN"), ""
    )
    admin, is_alone = "", False
    if ask and not has_policy:
        print("Press Enter to leave any answer for later.\n")
        admin, is_alone = init_questions.ask_admin(), init_questions.ask_if_alone()
    if ask and not has_env:
        print(f"\n{create_app}")
        env = {name: init_questions.ask_secret(name, settings.slack_api_url) for name in env}
    key = settings.nodgate_signing_key or secrets.token_urlsafe(32)
    files = _starters(admin, env | {"NODGATE_SIGNING_KEY": key}, is_alone=is_alone)
    if coding:
        files = _for_coding_agents(files, admin, is_alone=is_alone)
    if "nodgate_command" in settings.model_fields_set:
        command = settings.nodgate_command
        files[".env"] += f"\n# As in slack-manifest.json\nNODGATE_COMMAND={command}\n"
    files["slack-manifest.json"] = json.dumps(app, indent=2) + "\n"
    is_called = bool(url or coding or settings.nodgate_api_tokens)
    deployment = deployment_files(Path.cwd(), is_called=is_called)
    _write({name: text.encode() for name, text in files.items()} | deployment)
    if missing := _not_ignored():
        print(f"\nAdd {' and '.join(missing)} to your .gitignore, to keep secrets out of git.")
    for advice in deployment_advice(Path.cwd(), is_called=is_called):
        print(f"\n{advice}")
    first = ["" if ask and not has_env else create_app]
    if not settings.nodgate_signing_key and (has_env or has_policy):
        first.append(f"{_SET_KEY} {_KEEP_OLD_KEY}" if has_env else _KEEP_OLD_KEY)
    unset = [name for name in env if not env[name]]
    if coding:
        _print_steps(
            [*first, f"In .env, fill in {' and '.join(unset)}." if unset else "", *_CODING_STEPS]
        )
    else:
        _print_next_steps(first, unset, admin, is_alone=is_alone)


def _link_to_create(app: dict[str, Any]) -> str:
    text = json.dumps(app, separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(text, safe='')}"


def _starters(admin: str, env: dict[str, str], *, is_alone: bool) -> dict[str, str]:
    files = {name: (_FOLDER / source).read_text("utf-8") for name, source in _STARTERS.items()}
    policy = files["approvals.yaml"].replace(_SOMEONE, admin or _SOMEONE)
    if is_alone:
        policy = policy.replace("self_approval: false", "self_approval: true ")
    for name, value in env.items():
        files[".env"] = files[".env"].replace(f"\n{name}=\n", f"\n{name}={value}\n")
    ignored = "".join(f"{name}\n" for name in _PRIVATE)
    return files | {"approvals.yaml": policy, ".gitignore": ignored}


def _for_coding_agents(files: dict[str, str], admin: str, *, is_alone: bool) -> dict[str, str]:
    policy = (_FOLDER / "coding.yaml").read_text("utf-8")
    policy = policy.replace("ada@example.com", admin or _SOMEONE)
    if is_alone:
        policy = policy.replace('approvers: "@oncall"', "self_approval: true")
    token = f"\n# For `nodgate hook`\nNODGATE_API_TOKENS=coding:{secrets.token_hex(24)}\n"
    return {
        "approvals.yaml": policy,
        ".env": files[".env"] + token,
        ".gitignore": files[".gitignore"],
    }


def _write(files: dict[str, bytes]) -> None:
    for name, content in files.items():
        path = Path(name)
        if path.exists():
            print(f"kept   {name}")
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600 if name == ".env" else 0o666)
            path.write_bytes(content)
        except OSError as error:
            raise NodgateError(f"Cannot write {name} here: {error.strerror}.") from error
        print(f"wrote  {name}")


def _not_ignored() -> list[str]:
    try:
        lines = Path(".gitignore").read_text("utf-8-sig", errors="replace").split()
    except OSError:
        lines = []
    listed = {line.strip("/*") for line in lines}
    return [name for name in _PRIVATE if name.strip("/") not in listed]


def _print_next_steps(first: list[str], unset: list[str], admin: str, *, is_alone: bool) -> None:
    tokens = f"{', '.join(unset)} and " if unset else ""
    has_client = any(distributions(name="agent-framework-openai"))
    install = "" if has_client else "pip install agent-framework-openai && "
    steps = [
        *first,
        f"In .env, fill in {tokens}your model's key.",
        "" if admin else "In approvals.yaml, put your own e-mail address under admins.",
        "" if is_alone else "To try it alone, set self_approval: true in approvals.yaml.",
        f"{install}nodgate check --live",
        "nodgate run",
        "In Slack, invite @nodgate to a channel and mention it.",
    ]
    _print_steps(steps)
    print("\nTo gate a coding agent, start in a new folder with: nodgate init --coding")
    print("With the model's key alone, you can try it without Slack: nodgate demo agent.py:agent")


def _print_steps(steps: list[str]) -> None:
    print("\nNext:")
    for number, step in enumerate(filter(None, steps), 1):
        print(f"  {number}. {step}")
