"""The GitHub Action, whose steps run here as a runner would run them for the example workflow."""

import re
import shutil
import signal
import subprocess

import pytest
from ruamel.yaml import YAML

from tests.api.kit import TOKENS, ended
from tests.support.world import ROOT

pytestmark = pytest.mark.slow
FOLDER, WORKFLOW = ROOT / "deploy/action", ROOT / "examples/api/deploy.yml"
ACTION = YAML(typ="safe").load(FOLDER / "action.yml")
USE = YAML(typ="safe").load(WORKFLOW)["jobs"]["deploy"]["steps"][-1]


def filled(texts, values):
    return {
        name: re.sub(r"\$\{\{ (.*?) \}\}", lambda found: values[found[1]], text)
        for name, text in texts.items()
    }


@pytest.fixture
async def run(api, world, job):
    """Runs the action's steps, and returns the process of the last."""
    url = (await api.start()).url

    async def start(run_id, author="cy@example.com", **given):
        context = {
            "vars.NODGATE_URL": url,
            "vars.CHANNEL": "COPS",
            "secrets.NODGATE_TOKEN": TOKENS["ci"],
            "github.sha": "4f2a9c0de",
            "github.event.head_commit.author.email": author,
        }
        inputs = {name: one.get("default", "") for name, one in ACTION["inputs"].items()}
        inputs |= filled(USE["with"], context) | {"run": 'echo "shipped$NODGATE_TOKEN"'} | given
        values = {f"inputs.{name}": text for name, text in inputs.items()}
        runner = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION": "__self",
            "GITHUB_ACTION_PATH": str(FOLDER),
            "GITHUB_JOB": "deploy",
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_RUN_ID": run_id,
            "GITHUB_SERVER_URL": "https://github.com",
            "GITHUB_SHA": context["github.sha"],
            "GITHUB_WORKFLOW": "Deploy",
            "RUNNER_TEMP": str(world.folder),
            "NODGATE_URL": "",
            "NODGATE_TOKEN": "",
        }
        process = None
        for step in ACTION["runs"]["steps"]:
            assert process is None or (await ended(process))[0] == 0
            env = runner | filled(step.get("env", {}), values | {"toJSON(matrix)": "null"})
            shell = (step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c")
            process = await job(*shell, step["run"], **env)
        return process

    return start


async def test_a_rerun_is_skipped_loudly_and_a_rollback_asks_again(api, world, run):
    first = await run("71", purpose='$(touch owned) "quoted"')
    card = await api.card()
    assert '$(touch owned) "quoted"' in card.shown
    assert "https://github.com/acme/shop/actions/runs/71" in card.links
    await world.press("ben", card, "Approve")
    assert (await ended(first))[:2] == (0, "shipped\n")
    code, out, err = await ended(await run("71"))
    assert (code, out, "\n::warning::SKIPPED" in err) == (0, "", True)

    rollback = await run("72")
    await world.until(lambda: len(api.cards()) == 2)
    rollback.send_signal(signal.SIGINT)  # As when the job is cancelled.
    assert (await ended(rollback))[:2] == (130, "")
    await world.until(lambda: "Cancelled" in api.cards()[1].shown)
    assert not (world.folder / "owned").exists()


async def test_a_job_that_cannot_ask_fails_and_names_the_way_out(world, run):
    code, out, err = await ended(await run("71", author="7+cy@users.noreply.github.com"))
    assert (code, out) == (1, "")
    assert "Slack knows no such person" in err
    assert "pass their member ID" in err
    code, out, _ = await ended(await run("71", token=""))
    assert (code, 'The input "token" is empty' in out) == (1, True)
    assert await world.events() == []


@pytest.mark.skipif(not shutil.which("actionlint"), reason="`scripts/need actionlint` installs it")
def test_actionlint_accepts_the_action_and_knows_its_inputs(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "deploy/action")
    for folder in (".git", ".github/workflows"):
        (tmp_path / folder).mkdir(parents=True)

    def lint(workflow):
        (tmp_path / ".github/workflows/deploy.yml").write_text(workflow)
        return subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)

    done = lint(WORKFLOW.read_text())
    assert done.returncode == 0, done.stdout + done.stderr
    assert 'missing input "tool"' in lint(WORKFLOW.read_text().replace("tool:", "tol:")).stdout
