"""Slips in `.env` and the environment, and what a dyno is started as."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from bot.version import version
from nodgate.commands.deployable import deployment_advice, deployment_files
from nodgate.server import environment
from nodgate.settings import load_settings
from store.errors import NodgateError
from tests.support.recipes import recipe
from tests.support.world import POLICY, ROOT

TOKEN = "t" * 20


@pytest.fixture
def findings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"PATH": os.environ["PATH"]})

    def find(text, **env):
        Path(".env").write_text(text)
        os.environ.update(env)
        return list(environment.findings(load_settings()))

    return find


@pytest.mark.parametrize(
    ("name", "named", "fatal"),
    [
        ("NODGATE_API_TOKEN", "NODGATE_API_TOKENS", True),
        ("NODGATE_RETENTON", "NODGATE_RETENTION", True),
        ("nodgate_name_space", "NODGATE_NAMESPACE", True),
        ("NODGAET_POLICY", "NODGATE_POLICY", True),
        ("NODGATE_REDIS_URL", " REDIS_URL", True),
        ("REDIS_ULR", "REDIS_URL", False),
        ("NODGATE_TIMEOUT", "NODGATE_TIMEOUT", False),
    ],
)
def test_a_misspelt_name_is_found(findings, name, named, fatal):
    (found,) = findings(f"{name}=secret")
    assert named in found.problem
    assert found.fatal is fatal


def test_other_programs_names_pass_but_a_slip_in_the_environment_does_not(findings):
    others = {"NODGATE_PORT": "tcp://service", "NODGATE_SERVICE_HOST": "service"}
    assert findings("NODGATE_URL=a\nNAMESPACE=b\nKEY=1\nKEY=2\nPORT=\nPORT=1", **others) == []
    assert [one.fatal for one in findings("", NODGATE_LEAS="1m")] == [True]


def test_a_slip_is_found_beside_the_right_name_too(findings):
    text = f"NODGATE_API_TOKENS=ci:{TOKEN}\nNODGATE_API_TOKEN=b"
    assert [one.fatal for one in findings(text, NODGATE_API_TOKENS2="c")] == [True, True]


def test_every_variable_in_the_docs_is_known():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs").rglob("*.md"))
    assert set(re.findall(r"NODGATE_\w+", pages)) <= {
        *environment.OF_THE_BOT,
        *environment.OF_CALLERS,
    }


@pytest.mark.parametrize(
    "text",
    [
        f"NODGATE_API_TOKENS=a:a{TOKEN}\n\nNODGATE_API_TOKENS=b:b{TOKEN}",
        "REDIS_URL=redis://127.0.0.1:1\n# Left empty\nexport REDIS_URL=",
        "nodgate_namespace=a\r\n\r\nNODGATE_NAMESPACE=b",
    ],
)
def test_a_line_that_replaces_another_is_refused(findings, text):
    with pytest.raises(NodgateError, match=r"\.env:3: \w+ is set on line 1"):
        findings(text)


@pytest.mark.parametrize("had", [[], ["coding"]])
def test_the_recipe_for_a_token_keeps_the_others(findings, had):
    findings("")
    Path(".env").write_text("".join(f"NODGATE_API_TOKENS={name}:{TOKEN}" for name in had))
    script = recipe("docs/guide/bot.md", ">> .env", {"nodgate run": ""})
    subprocess.run(script, shell=True, check=True, env=dict(os.environ))
    assert [name for name, _ in load_settings().api_tokens] == [*had, "ci"]


@pytest.mark.slow
async def test_check_and_run_refuse_a_misspelt_name(world):
    (world.folder / "approvals.yaml").write_text(POLICY)
    (world.folder / ".env").write_text("NODGATE_RETENTON=1d")
    for command in (("check", "--offline"), ("run",)):
        code, out, err = await world.cli(*command)
        assert code == 1
        assert "to NODGATE_RETENTION" in out + err


def test_a_bot_that_nothing_calls_is_a_worker(findings, tmp_path):
    assert deployment_files(tmp_path, is_called=False)["Procfile"].startswith(b"worker:")
    assert findings("SLACK_APP_TOKEN=xapp", DYNO="worker.1") == []
    assert "worker=1" in findings("", DYNO="web.1")[0].problem
    assert findings(f"NODGATE_API_TOKENS=ci:{TOKEN}") == []


def test_init_says_that_an_older_wheel_would_be_deployed(tmp_path):
    (tmp_path / "requirements.txt").write_text("./vendor/nodgate-0.1.0-py3-none-any.whl[openai]")
    advice = next(deployment_advice(tmp_path, is_called=False))
    assert advice.endswith(f"./vendor/nodgate-{version()}-py3-none-any.whl")
