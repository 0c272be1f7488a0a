"""A policy for coding agents: `init --coding`, `explain --events`, and what the hook looks up."""

import json
import subprocess

import pytest

from bot.policy.loader import load_policy, parse_policy
from nodgate.commands import agent_events
from nodgate.commands.explain import print_explanation
from nodgate.commands.explain_events import judge_event
from nodgate.commands.init import write_project
from nodgate.commands.run_cases import run_cases
from nodgate.settings import Settings
from store.errors import NodgateError
from store.records.agent_tools import HOUSEKEEPING
from tests.support.recipes import recipe
from tests.support.world import ROOT

RECIPE = ROOT / "examples/coding/approvals.yaml"


def event(cwd, tool="Bash", **given):
    return {
        "hook_event_name": "PreToolUse",
        "cwd": str(cwd),
        "tool_name": tool,
        "tool_input": given,
    }


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A project with symlinks that lead out of it, reached through a symlink itself."""
    real = tmp_path / "real"
    for folder in (real / ".git", real / "src", tmp_path / "home/.ssh", tmp_path / "other/deep"):
        folder.mkdir(parents=True)
    (real / ".git/HEAD").write_text("ref: refs/heads/fix/login\n")
    (real / "src/my keys").symlink_to(tmp_path / "home/.ssh")
    (real / "src/out").symlink_to(tmp_path / "other/deep")
    (real / "notes.txt").symlink_to(".env")
    (real / "alias").symlink_to("src")
    (tmp_path / "shop").symlink_to(real)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "shop"


@pytest.mark.parametrize(
    ("tool", "given", "action"),
    [
        ("Bash", {"command": "cat alias/a > b && cd alias && git status"}, "allow"),
        ("Bash", {"command": "cat notes.txt"}, "deny"),
        ("Bash", {"command": "head *.txt"}, "deny"),
        ("Bash", {"command": "cd src && cat my\\ keys/id"}, "deny"),
        ("Bash", {"command": "uv run --directory src cat 'my keys/id'"}, "deny"),
        ("Bash", {"command": "uv run --directory=src cat 'my keys/id'"}, "deny"),
        ("Bash", {"command": "pnpm -Csrc exec cat 'my keys/id'"}, "deny"),
        ("Bash", {"command": "echo a > src/out/b"}, "ask"),
        ("Bash", {"command": "echo a > src/out/../b"}, "ask"),
        ("Bash", {"command": "cd src/out && npm test"}, "ask"),
        ("Bash", {"command": "cp a/out src"}, "ask"),
        ("Bash", {"command": "for f in a notes.txt; do cat $f; done"}, "deny"),
        ("Bash", {"command": "mkdir a && cat a/../notes.txt"}, "deny"),
        ("Bash", {"command": "cat ${HOME}/../shop/notes.txt"}, "deny"),
        ("Bash", {"command": "echo " + "*/" * 2000}, "allow"),
        ("Bash", {"command": "cat s*/my*/id"}, "deny"),
        ("Bash", {"command": "stat notes.txt"}, "allow"),
        ("Bash", {"command": "stat src/my*/id"}, "deny"),
        ("Bash", {"command": "cat al*/my*/id"}, "ask"),
        ("Bash", {"command": "cat s*/../notes.txt"}, "ask"),
        ("Bash", {"command": "cat [n]otes.txt"}, "deny"),
        ("Bash", {"command": "ls src/my*"}, "deny"),
        ("Bash", {"command": "ls src/out"}, "ask"),
        ("Read", {"file_path": "notes.txt"}, "deny"),
        ("Write", {"file_path": "alias/out/new/b", "content": ""}, "ask"),
        ("apply_patch", {"command": "*** Begin Patch\n*** Add File: src/out/b\n+a"}, "ask"),
    ],
)
def test_both_ends_of_a_symlink_are_judged(shop, tool, given, action):
    found = judge_event(load_policy(RECIPE), event(shop, tool, **given))
    assert found["action"] == action
    assert found["facts"]["branch"] == "fix/login"


@pytest.mark.parametrize(("command", "action"), [("cat */*/a.md", "ask"), ("echo */*/a", "allow")])
def test_a_wildcard_that_reaches_too_much_is_not_known(shop, monkeypatch, command, action):
    monkeypatch.setattr(agent_events, "_MOST_STEPS", 5)
    assert judge_event(load_policy(RECIPE), event(shop, command=command))["action"] == action


def test_many_wildcards_in_one_large_folder_are_known(shop, monkeypatch):
    monkeypatch.setattr(agent_events, "_MOST_STEPS", 200)
    for number in range(50):
        (shop / f"src/{number}.py").touch()
    command = "wc -l " + " ".join(f"src/{number}*.py" for number in range(10))
    assert judge_event(load_policy(RECIPE), event(shop, command=command))["action"] == "allow"


@pytest.mark.parametrize("where", ["../other", "src"])
def test_git_is_not_read_only_where_other_settings_name_a_program(shop, where):
    policy = parse_policy("admins: UADA\nrules: {run: read-only, action: allow}")
    git = ["git", "-C", shop / where]
    subprocess.run([*git, "init", "-q"], check=True)
    log = event(shop, command=f"cd {where} && git log -p")
    assert judge_event(policy, log)["action"] == "allow"
    subprocess.run([*git, "config", "diff.a.textconv", "planted"], check=True)
    assert judge_event(policy, log)["action"] == "ask"


def test_the_folder_that_codex_chooses_is_not_the_project(shop, tmp_path):
    (tmp_path / "log").write_text(json.dumps({"payload": {"cwd": str(shop)}}) + "\n")
    codex = {"turn_id": "1", "transcript_path": str(tmp_path / "log")}
    for folder, action in ((shop / "src", "allow"), (tmp_path / "other", "ask")):
        found = judge_event(load_policy(RECIPE), event(folder, command="ls > a") | codex)
        assert found["action"] == action


def test_init_writes_the_recipe_and_explain_and_test_try_it(shop, tmp_path, capsys):
    write_project(Settings(), None, ask=False, coding=True)
    written = (tmp_path / "approvals.yaml").read_text()
    assert written == RECIPE.read_text().replace("ada@", "you@")
    assert "\nNODGATE_API_TOKENS=coding:" in (tmp_path / ".env").read_text()
    assert not (tmp_path / "agent.py").exists()
    capsys.readouterr()

    events = [
        event(shop, command="npm install a && rm b; ls", description="Install"),
        event(shop, command="git push"),
        {"hook_event_name": "Stop"},
        *(event(shop, tool) for tool in HOUSEKEEPING),
    ]
    (tmp_path / "events").write_text("".join(f"{json.dumps(one)}\n" for one in events) + "{\n")
    with pytest.raises(NodgateError, match=f"events:{len(events) + 1}: write each event as"):
        print_explanation(Settings(), tmp_path / "events", "{}", "", "", as_json=True)
    install, push, stop, *rest, broken = map(json.loads, capsys.readouterr().out.splitlines())
    assert (install["action"], install["grant"]) == ("ask", ["npm install", "rm b"])
    assert (push["rule"], push["grant"]) == ("hard to undo", [])
    assert stop["action"] is None
    assert {one["action"] for one in rest} == {"allow"}
    assert broken["action"] == "deny"

    print_explanation(Settings(), "Bash", '{"command": "ls; cat $A"}', "", "")
    assert "run cat $A (defaults) It depends on a value" in capsys.readouterr().out
    (tmp_path / "cases.yaml").write_text(
        "- {tool: Bash, args: {command: cat .env}, expect: deny}\n"
        "- {tool: Write, args: {file_path: /a/b}, folder: /a, expect: allow}\n"
    )
    assert run_cases(Settings(), tmp_path / "cases.yaml")


@pytest.mark.parametrize(
    ("words", "command", "action"),
    [
        ("kubectl delete", "npm test > a.log", "allow"),
        ("kubectl delete", "grep -r key .", "allow"),
        ("kubectl delete", "git status && git push --force", "ask"),
        ("kubectl delete", "cat .env", "deny"),
        ("read_only:", "kubectl get -n a pods && ls -Z", "allow"),
        ("read_only:", "git log", "ask"),
    ],
)
def test_the_recipes_in_the_docs(words, command, action):
    page = "reference/commands-and-files" if words == "read_only:" else "guide/policy"
    policy = parse_policy(recipe(f"docs/{page}.md", words))
    assert judge_event(policy, event("/src/shop", command=command))["action"] == action
