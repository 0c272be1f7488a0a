"""A search prints no line of a file that the recipe denies, and passes if it reaches none."""

import subprocess

import pytest

from nodgate.commands import searched_files
from nodgate.commands.explain_events import judge_event
from tests.unit.test_commands import RECIPE, run

HISTORY = """
git init -q --template= && git config user.name a && git config user.email a
mkdir src web ../elsewhere && ln -s ../../elsewhere src/link
echo key > src/a.py && echo key > .env.example && printf '.env\\n.env.local' > .gitignore
echo key=SECRET | tee .env ../elsewhere/.env > web/.env.test
git add -f . && git commit -qm 'Add web/.env.test' && git tag leak
git rm -q --cached .env && git commit -qm untrack
echo more >> src/a.py && git commit -qam 'Mention web/.env' && echo key >> src/a.py
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """It has an ignored .env that was once committed, and a committed web/.env.test."""
    (folder := tmp_path_factory.mktemp("searches") / "shop").mkdir()
    subprocess.run(["bash", "-ec", HISTORY], cwd=folder, check=True)
    return folder


def judged(project, tool="Bash", **arguments):
    return judge_event(RECIPE, {"tool_name": tool, "tool_input": arguments, "cwd": str(project)})


@pytest.mark.parametrize(
    "command",
    [
        *("grep -r key .", "grep -rn key", "cd src && egrep -r key ..", "grep -r key *"),
        *("grep -r --include='*' key .", "grep -r --exclude=.env key .", "grep -R key src"),
        "grep -r --exclude=a --include=*.py key .",
        *("grep -r --exclude-dir=web key .", "diff -rN src web", "git grep key"),
        *("git grep key leak", "git show leak", "git log -p", "git diff leak", "git show HEAD~"),
        *("git log --graph -p", "cd src && git log --oneline -p", "git log -p -- web"),
    ],
)
def test_what_prints_a_secret_is_denied(project, command):
    assert b"SECRET" in subprocess.run(["bash", "-c", command], cwd=project, stdout=-1).stdout
    found = judged(project, command=command)
    assert found["action"] == "deny"
    assert "It would print from" in found["reason"]


@pytest.mark.parametrize(
    "command",
    [
        *("grep -r key src", "grep -rl key .", "grep -r --include=*.py key .", "grep key *"),
        *("grep -r --exclude='.env*' key .", "grep -r --exclude-dir=web --exclude=.env key ."),
        *("git diff", "git show", "git log -p -1", "git show --stat leak", "git grep more"),
        *("git show leak -- . ':!.env' ':(exclude)web/.env.test'", "git show HEAD:.gitignore"),
        *("git log -p -1 --oneline", "git show unknown", "diff -rq src web"),
    ],
)
def test_what_reaches_none_passes(project, command):
    assert b"SECRET" not in subprocess.run(["bash", "-c", command], cwd=project, stdout=-1).stdout
    assert judged(project, command=command)["action"] == "allow"


@pytest.mark.parametrize(
    ("tool", "arguments", "reached"),
    [
        ("Bash", {"command": "rg key"}, ""),
        ("Bash", {"command": "rg --hidden key"}, "web/.env.test"),
        ("Bash", {"command": "rg --hidden -g '!web' key"}, ""),
        ("Bash", {"command": "rg -uu key"}, ".env, web/.env.test"),
        ("Bash", {"command": "rg -g '*' key"}, ".env, web/.env.test"),
        ("Bash", {"command": "rg -g '*.{py,md}' key"}, ""),
        ("Bash", {"command": "git add . && git diff --cached"}, "web/.env.test"),
        ("Grep", {"pattern": "key"}, "web/.env.test"),
        ("Grep", {"pattern": "key", "glob": "!.env*"}, ""),
        ("Grep", {"pattern": "key", "glob": "*.py,*.test"}, "web/.env.test"),
        ("Grep", {"pattern": "key", "path": "src"}, ""),
        ("Grep", {"pattern": "key", "output_mode": "files_with_matches"}, ""),
        ("grep_search", {"pattern": "key", "no_ignore": True}, ".env, web/.env.test"),
        ("read_many_files", {"include": ["web/**"]}, "web/.env.test"),
        ("read_many_files", {"include": ["**/*.py"]}, ""),
    ],
)
def test_the_agent_is_told_what_to_leave_out(project, tool, arguments, reached):
    found = judged(project, tool, **arguments)
    assert found["action"] == ("deny" if reached else "allow")
    assert not reached or f"It would print from {reached}. Exclude" in found["reason"]


def test_a_person_is_asked_if_nobody_has_seen_all(project, monkeypatch):
    assert run(RECIPE, "grep -r key src").action == "ask"
    monkeypatch.setattr(searched_files, "SECONDS", -1)
    assert judged(project, command="grep -r key src")["action"] == "ask"


def test_the_bot_cannot_make_the_hook_run_words_of_its_own(project):
    fields = {"arguments": {"command": "git diff"}, "roles": {"command": "command"}}
    search = {"folder": str(project), "git": ["diff", "--output=planted"]}
    answer = searched_files.look(fields | {"workspace": {}}, {"names": ["a"], "searches": [search]})
    assert "looked_for" not in answer["workspace"]
    assert not (project / "planted").exists()
