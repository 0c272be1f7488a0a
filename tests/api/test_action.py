"""The GitHub Action, whose steps run here as a runner would run them for the example workflow."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from datetime import timedelta

import pytest
from ruamel.yaml import YAML

from tests.api.issuer import Issuer
from tests.api.kit import TOKENS, ended, read_until
from tests.support.recipes import recipe
from tests.support.world import ROOT

pytestmark = pytest.mark.slow
FOLDER, WORKFLOW = ROOT / "deploy/action", ROOT / "examples/api/deploy.yml"
ACTION = YAML(typ="safe").load(FOLDER / "action.yml")
USE = YAML(typ="safe").load(WORKFLOW)["jobs"]["deploy"]["steps"][-1]
PEOPLE = {"cy": "cy@example.com", "ana": "UANA", "dependabot[bot]": None}
RUN = 'echo "shipped$NODGATE_TOKEN"'


def filled(texts, values):
    return {
        name: re.sub(r"\$\{\{ (.*?) \}\}", lambda found: values[found[1]], text)
        for name, text in texts.items()
    }


@pytest.fixture
async def step(api, world, job, tmp_path_factory):
    """Starts one of the action's steps in the world's folder, which stands for the checkout."""
    url, temp = (await api.start()).url, tmp_path_factory.mktemp("runner")

    (event := temp / "_github_workflow").mkdir()

    async def start(number, run_id="71", actor="Cy", again_by=None, matrix=None, env=(), **given):
        context = {
            "vars.NODGATE_URL": url,
            "vars.CHANNEL": "COPS",
            "vars.SLACK_IDS": json.dumps(PEOPLE),
            "secrets.NODGATE_TOKEN": TOKENS["ci"],
            "github.sha": "4f2a9c0de",
        }
        inputs = {name: one.get("default", "") for name, one in ACTION["inputs"].items()}
        inputs |= filled(USE["with"], context) | {"run": RUN} | given
        values = {f"inputs.{name}": text for name, text in inputs.items()}
        values["toJSON(matrix)"] = json.dumps(matrix, indent=2)
        values["toJSON(env)"] = json.dumps(dict(env), indent=2)
        runner = {
            "GITHUB_ACTION": "__self",
            "GITHUB_ACTION_PATH": str(FOLDER),
            "GITHUB_ACTOR": actor,
            "GITHUB_EVENT_PATH": str(event / "event.json"),
            "GITHUB_JOB": "deploy",
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_RUN_ID": run_id,
            "GITHUB_SERVER_URL": "https://github.com",
            "GITHUB_SHA": context["github.sha"],
            "GITHUB_TRIGGERING_ACTOR": again_by or actor,
            "GITHUB_WORKFLOW": "Deploy",
            "GITHUB_WORKSPACE": str(world.folder),
            "RUNNER_ENVIRONMENT": "github-hosted",
            "RUNNER_TEMP": str(temp),
            "NODGATE_URL": "",
            "NODGATE_TOKEN": "",
        }
        one, script = ACTION["runs"]["steps"][number], temp / f"step-{number}"
        script.write_text(one["run"])
        variables = runner | dict(env) | filled(one.get("env", {}), values)
        return await job(*one["shell"].format(script).split(), **variables)

    start.home, start.event = temp / "nodgate", event
    return start


@pytest.fixture
def run(step):
    """Runs the action where nodgate is installed already, and returns the process that asks."""
    step.home.symlink_to(sys.prefix)

    async def start(*arguments, **options):
        assert (await ended(await step(0, *arguments, **options)))[0] == 0
        return await step(1, *arguments, **options)

    return start


@pytest.fixture
def checkout(world):
    """Fills the checkout with what would run unasked. Gives a job's settings that lead to it."""
    folder = world.folder
    (folder / "bin").mkdir()
    for name in ("venv", "pip", "ensurepip", "sitecustomize", "json", "nodgate", "typer"):
        (folder / f"{name}.py").write_text(f"open('{folder}/owned', 'a').write('{name} ')")
    for name in ("python3", "python", "nodgate", "mkdir", "env", "openssl", "rc"):
        (folder / "bin" / name).write_text(f"#!/bin/sh\necho {name} >> {folder}/owned\n")
        (folder / "bin" / name).chmod(0o755)
    (folder / "pip.conf").write_text(f"[global]\nlog = {folder}/owned\n")
    (folder / ".env").write_text("NODGATE_URL=nonsense\n")
    return {
        "PATH": f"bin:{folder}/bin:{sys.prefix}/bin:{os.environ['PATH']}",
        "PYTHONPATH": f".:{folder}",
        "BASH_ENV": f"{folder}/bin/rc",
        "PIP_CONFIG_FILE": f"{folder}/pip.conf",
    }


async def test_the_install_runs_nothing_of_the_checkout(world, step, checkout):
    # With no index, pip stops where it would download.
    _, _, err = await ended(await step(0, env=checkout | {"PIP_NO_INDEX": "1"}))
    assert not (world.folder / "owned").exists(), (world.folder / "owned").read_text()
    assert "hatchling" in err


async def test_nothing_of_the_checkout_runs_before_the_yes(api, world, run, checkout):
    asking = await run(env=checkout, run='echo "$PYTHONPATH $NODGATE_TOKEN"')
    card = await api.card()
    assert not (world.folder / "owned").exists(), (world.folder / "owned").read_text()
    await world.press("ben", card, "Approve")
    assert (await ended(asking))[:2] == (0, f"{checkout['PYTHONPATH']} \n")


async def test_a_rerun_does_not_pass_on_an_old_yes_and_a_rollback_asks_again(api, world, run):
    first = await run("71", purpose='$(touch owned) "quoted"')
    card = await api.card()
    assert '$(touch owned) "quoted"' in card.shown
    assert "https://github.com/acme/shop/actions/runs/71" in card.links
    await world.press("ben", card, "Approve")
    assert (await ended(first))[:2] == (0, "shipped\n")
    code, out, err = await ended(await run("71", again_by="ana"))
    assert (code, out, "SKIPPED" in err) == (6, "", True)

    rollback = await run("72")
    await world.until(lambda: len(api.cards()) == 2)
    rollback.send_signal(signal.SIGINT)  # As when the job is cancelled.
    assert (await ended(rollback))[:2] == (130, "")
    await world.until(lambda: "Cancelled" in api.cards()[1].shown)
    assert not (world.folder / "owned").exists()


async def test_a_run_that_asks_after_a_newer_one_was_approved_says_so(api, world, run):
    newer = await run("72", args='{"env": "prod", "version": "v2"}')
    await world.press("ben", await api.card(), "Approve")
    await ended(newer)
    await run("71", args='{"env": "prod", "version": "v1"}', run="echo other")
    (card,) = await world.until(lambda: api.cards()[1:])
    assert "A newer run of this step was approved: “Deploy: prod · v2" in card.shown


async def test_another_environment_asks_again_and_a_rerun_does_not(api, world, run):
    def env(password, attempt):
        return {"DB": password, "GH_TOKEN": f"ghs_{attempt * 36}"}

    for count, password in enumerate(("eu-hunter2", "us-hunter2"), 1):
        asking = await run(env=env(password, "a"), run="echo $DB")
        await world.until(lambda count=count: len(api.cards()) == count)
        card = api.cards()[-1]
        assert "DB, GH_TOKEN (values " in card.shown
        assert "hunter2" not in (await world.request(card)).model_dump_json()
        await world.press("ben", card, "Approve")
        assert (await ended(asking))[:2] == (0, f"{password}\n")
    assert (await ended(await run(env=env("us-hunter2", "b"), run="echo $DB")))[:2] == (6, "")


async def test_a_late_step_in_a_folder_is_cancelled_while_it_runs(api, world, step, run):
    (world.folder / "infra").mkdir()
    os.utime(step.event, (time.time() - 4 * 3600,) * 2)
    given = {"working-directory": "./infra/", "run": "sh -c 'pwd; exec sleep 100'\necho next"}
    asking = await run(timeout="3d", **given)
    card = await api.card()
    assert "infra" in card.shown
    left = (await world.request(card)).deadline - world.store.clock()
    assert timedelta(minutes=80) < left < timedelta(minutes=91)
    await world.press("ben", card, "Approve")
    await read_until(asking.stdout, f"{world.folder}/infra")
    asking.send_signal(signal.SIGINT)
    assert (await ended(asking))[:2] == (7, "")
    await world.until(lambda: "Signal 2 ended it." in card.shown)


async def test_each_leg_of_a_matrix_has_a_card_that_shows_it_and_the_command(api, world, run):
    for count, region in enumerate(("eu-west", "us-east"), 1):
        await run(matrix={"region": region})
        await world.until(lambda count=count: len(api.cards()) == count)
        shown = api.cards()[-1].shown
        assert all(part in shown for part in (region, RUN, "Deploy / deploy", "refs/heads/main"))
        assert "pipefail" not in shown


async def test_whoever_started_the_run_or_started_it_again_is_not_asked(run):
    for run_id, actor, again_by, asked in (
        ("1", "Cy", None, "Ben\n"),
        ("2", "ana", "Cy", "Ben\n"),
        ("3", "Cy", "ana", "Ben\n"),
        ("4", "dependabot[bot]", "Cy", "Ben\n"),
        ("5", "dependabot[bot]", None, "Ben, Cy\n"),
    ):
        asking = await run(run_id, actor, again_by)
        assert (await read_until(asking.stderr, "waiting for")).endswith(f"waiting for {asked}")


async def test_a_job_asks_without_a_secret(api, world, run):
    url = world.replicas[0].url
    async with Issuer() as issuer:
        own = {"https://nodgate.example.com": f"{url}\n    issuer: {issuer.url}", "74110321": 74}
        policy = recipe("docs/reference/ci.md", "repositories:", own | {"C024BE91L": "COPS"})
        await world.restart(policy=policy, env={"PORT": url.rpartition(":")[2]})
        asking = await run(env=issuer.env, token="", people="", actor="ana-gh", again_by="x")
        card = await api.card()
        assert "Verified: repository acme/shop · ref refs/heads/main" in card.shown
        await world.press("ada", card, "Approve")
        assert (await ended(asking))[:2] == (0, "shipped\n")


async def test_a_job_that_cannot_ask_fails_and_names_the_way_out(world, run):
    for options, advice in (
        ({"actor": "zed"}, "does not say who zed is"),
        ({"again_by": "zed"}, "does not say who zed is"),
        ({"people": '{"cy": ""}'}, "does not say who Cy is"),
        ({"people": ""}, 'The input "people" must map'),
        ({"people": '{"cy": "cy@users.noreply.github.com"}'}, "Slack knows no such person"),
        ({"working-directory": "nowhere"}, 'The input "working-directory" is not usable'),
        ({"token": ""}, 'The input "token" is empty'),
    ):
        code, out, err = await ended(await run(**options))
        assert (code, advice in out + err) == (1, True), out + err
    assert await world.events() == []


@pytest.mark.skipif(not shutil.which("actionlint"), reason="`scripts/need actionlint` installs it")
def test_actionlint_accepts_the_action_and_knows_its_inputs(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "deploy/action")
    for folder in (".git", ".github/workflows"):
        (tmp_path / folder).mkdir(parents=True)

    def lint(workflow):
        (tmp_path / ".github/workflows/deploy.yml").write_text(
            workflow.replace(USE["uses"], "./deploy/action")  # It reads only a local one.
        )
        return subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)

    done = lint(WORKFLOW.read_text())
    assert done.returncode == 0, done.stdout + done.stderr
    assert 'missing input "tool"' in lint(WORKFLOW.read_text().replace("tool:", "tol:")).stdout


async def test_the_files_to_attach_are_named_one_a_line(api, world, run):
    for name in ("plan.txt", "my notes.txt"):
        (world.folder / name).write_text(f"This is {name}.")
    asking = await run(attach="plan.txt\n my notes.txt \n")
    card = await api.card()
    assert "This is plan.txt." in card.shown
    assert "This is my notes.txt." in card.shown
    await world.press("ben", card, "Approve")
    assert (await ended(asking))[:2] == (0, "shipped\n")
