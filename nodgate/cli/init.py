"""`nodgate init`."""

import json
from importlib.metadata import distributions
from pathlib import Path
from typing import Annotated

import typer

from nodgate.manifest import manifest
from store.errors import NodgateError

_STARTERS = {
    "agent.py": "agent.py.txt",
    "approvals.yaml": "approvals.yaml",
    "approvals.test.yaml": "approvals.test.yaml",
    ".env": "env.txt",
}
_PRIVATE = (".env", ".nodgate/")
_NEXT_STEPS = """
Next:
  1. Open https://api.slack.com/apps, choose Create New App > From a manifest, and paste
     slack-manifest.json. Install the app to your workspace.
  2. In .env, fill in SLACK_BOT_TOKEN, {second} and your model's key.
  3. In approvals.yaml, put your own e-mail address under admins. To try it alone, also set
     self_approval: true.
  4. {install}nodgate check
  5. nodgate run
  6. In Slack, invite @nodgate to a channel and mention it.

With the model's key alone, you can try it without Slack: nodgate demo agent.py:agent"""


def init(
    url: Annotated[
        str | None,
        typer.Option(help="Your server's public address, for signed HTTP instead of Socket Mode."),
    ] = None,
) -> None:
    """Write a starter agent, policy, .env and Slack manifest here. Nothing is overwritten."""
    from nodgate.commands.deployable import deployment_files
    from nodgate.settings import load_settings

    if url and not url.startswith("https://"):
        raise NodgateError("--url must start with https://, because Slack calls nothing else.")
    events = url and url.rstrip("/").removesuffix("/slack/events") + "/slack/events"
    starters = Path(__file__).parent.parent / "starter"
    files = {name: (starters / source).read_text("utf-8") for name, source in _STARTERS.items()}
    made = manifest(command=load_settings().nodgate_command, url=events)
    files["slack-manifest.json"] = json.dumps(made, indent=2) + "\n"
    files[".gitignore"] = "".join(f"{name}\n" for name in _PRIVATE)
    written = {name: text.encode() for name, text in files.items()} | deployment_files(Path.cwd())
    for name, content in written.items():
        path = Path(name)
        if path.exists():
            typer.echo(f"kept   {name}")
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600 if name == ".env" else 0o666)
            path.write_bytes(content)
        except OSError as error:
            raise NodgateError(f"Cannot write {name} here: {error.strerror}.") from error
        typer.echo(f"wrote  {name}")
    if missing := _not_ignored():
        typer.echo(f"\nAdd {' and '.join(missing)} to your .gitignore, to keep secrets out of git.")
    has_client = any(distributions(name="agent-framework-openai"))
    install = "" if has_client else "pip install agent-framework-openai && "
    second = "SLACK_SIGNING_SECRET" if url else "SLACK_APP_TOKEN"
    typer.echo(_NEXT_STEPS.format(second=second, install=install))


def _not_ignored() -> list[str]:
    try:
        lines = Path(".gitignore").read_text("utf-8-sig", errors="replace").split()
    except OSError:
        lines = []
    listed = {line.strip("/*") for line in lines}
    return [name for name in _PRIVATE if name.strip("/") not in listed]


COMMANDS = (init,)
