"""A search prints no line of a file that the recipe denies, and passes if it reaches none."""

import os
import subprocess

import pytest

from bot.policy.rule import settled
from nodgate.commands import searched_files
from nodgate.commands.explain_events import judge_event
from tests.unit.test_commands import RECIPE, SHOP, call, run

HISTORY = """
git init -q --template= && git config user.name a && git config user.email a
mkdir src web ../elsewhere && ln -s ../../elsewhere src/link
echo key > src/a.py && echo key > .env.example && printf '.env\\n.env.local' > .gitignore
echo key=SECRET | tee .env ../elsewhere/.env > web/.env.test
git add -f . && git commit -qm 'Add web/.env.test' && git tag leak
git rm -q --cached .env && git commit -qm untrack
echo more >> src/a.py && git commit -qam 'Mention web/.env'
echo >> web/.env.test && git stash -q && echo key >> src/a.py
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
        *("git log --graph -p -- ':/.en[v]'", "git log -p -- w?b", "git log -p w?b"),
        *("git diff leak~0 w?b .", "git stash show -p", "git stash list -p", "git reflog show -p"),
        *("git diff-tree -p --root leak", "git grep key w?b", "git diff-index -p leak"),
        *("git fetch; git show leak", "cd web && git show --relative leak"),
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
        *(
            "git log --graph -p -1",
            "git diff -- src/*.py",
            "git grep absent",
            "git diff --exit-code",
        ),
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


def test_what_git_cannot_name_is_not_taken_for_nothing(project):
    assert judged(project, command="git diff ../elsewhere src")["action"] == "ask"


def test_nor_is_a_listing_that_fails(project):
    words = ["-p", "--name-status"]  # This clashes with --name-only.
    fields = {"arguments": {"command": " ".join(words)}, "roles": {"command": "command"}}
    wanted = {"names": ["a"], "searches": [{"folder": str(project), "git": ["log", *words]}]}
    assert "looked_for" not in searched_files.look(fields | {"workspace": {}}, wanted)["workspace"]


def test_a_path_that_the_shell_expands(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.parent))
    assert judged(project, command="git log -p -- ~/shop/web")["action"] == "deny"


def test_looking_runs_none_of_the_repositorys_programs(tmp_path):
    setup = """
    git init -q --template= && git config user.name a && git config user.email a
    echo key > a && echo key > b && git add . && git commit -qm a
    echo kez > a && touch -t 0101010000 b
    git cat-file commit HEAD | sed '/^committer/a gpgsig -----BEGIN PGP SIGNATURE-----' > .git/c
    git update-ref HEAD $(git hash-object -wt commit .git/c)
    mkdir .git/hooks && run=$PWD/.git/hooks/post-index-change
    printf '#!/bin/sh\\necho "$@" >> ran' > $run && chmod +x $run
    echo '* diff=x filter=x.y' > .gitattributes && git config log.showSignature true
    for key in diff.x.textconv diff.external filter.x.y.clean core.fsmonitor gpg.program; do
        git config $key "$run"
    done
    git config filter.x.y.required true
    """
    subprocess.run(["bash", "-ec", setup], cwd=tmp_path, check=True)
    for command in ("git diff", "git log -p -Skey", "git show", "git grep key", "git diff none"):
        assert judged(tmp_path, command=command)["action"] == "allow"
    assert "ran" not in os.listdir(tmp_path)


def test_nothing_is_looked_for_once_the_call_is_denied():
    diff = RECIPE.describe(call("Bash", SHOP.evolve(looks=True), command="git diff"))
    assert RECIPE.to_look_for(diff, terms := RECIPE.decide(diff))
    assert not RECIPE.to_look_for(diff, settled(terms, "deny", "Not for this caller."))


def test_the_bot_cannot_make_the_hook_run_words_of_its_own(project):
    fields = {"arguments": {"command": "git diff"}, "roles": {"command": "command"}}
    search = {"folder": str(project), "git": ["diff", "--output=planted"]}
    answer = searched_files.look(fields | {"workspace": {}}, {"names": ["a"], "searches": [search]})
    assert "looked_for" not in answer["workspace"]
    assert not (project / "planted").exists()


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("cp -r web copy && grep -r key copy", "deny"),
        ("mv web src/ && grep -r key src", "deny"),
        ("cp -r web copy && grep -r key src", "allow"),
        ("cp -r src copy && grep -r key copy", "allow"),
        ("git diff --no-index src ../elsewhere", "deny"),
        ("git -c a.b=c show leak", "deny"),
        ("git -c color.ui=never show leak", "deny"),
        ("git -c color.ui=never show", "allow"),
    ],
)
def test_a_search_is_followed_through_a_copy_and_past_the_options_of_git(project, command, action):
    assert judged(project, command=command)["action"] == action


def test_what_is_added_by_force_may_be_printed(project):
    assert "from .env," in judged(project, command="git add -f . && git diff --cached")["reason"]
