"""Whatever `read-only` passes changes nothing under real bash, and no text upsets the describer."""

import os
import random
import shutil
import subprocess

import pytest

from bot.policy.describers import shell, usage
from store.records.facts import Why, Workspace
from tests.unit.test_commands import NARROW, READ_ONLY, run

ROUNDS = int(os.environ.get("ROUNDS", "1"))
"""Raise it to search for longer."""
LOCAL = {
    name: entry
    for name, entry in usage.built_in().items()
    # These would reach a network or a daemon, wait, or take long to start.
    if name[0] not in ("gh", "docker", "sleep", "pip", "pip3") and not name[-1].endswith("version")
    if name[0] in ("cd", "set", "exit", "command", "type", ":") or shutil.which(name[0])
}
OPERANDS = (
    *("a", "b", "new", "sub", ".", "1", "HEAD", "p", "s/a/b/", "'{print}'", "+%s", "%s", "~/b"),
    *("*", "a*", "-", "--", "''", "./-*", "?delete", "$f", '"$f"', "$PWD", '"$(ls)"'),
    *("a --", "a.b", "a.b --"),
)
TRAPS = (
    *("-delete", "-de\\lete", "{-delete,}", "-del\\\nete", "'-'delete", "-exec planted \\;", "-i"),
    *("-o new", "-onew", "--output=new", "--pre planted", "-Oplanted", "-fprint new", "-v PATH"),
    *("'w new'", "'1e planted'", "s/a/planted/e", "'s/a/b/w new'", "'BEGIN{system(\"planted\")}'"),
    *("'{print > \"new\"}'", "--compress-program=planted", "-d main", "%n", "'a[$(planted)]'"),
    *("$(planted)", "`planted`", '"$(planted)"', "${a:-`planted`}", "<(planted)", "$((a=1))"),
    *("> new", ">> a", ">& new", "&> new", "2>new", "<> new", ">| a", "<<< `planted`", "{a}>new"),
    *("<<E\n`planted`\nE\n", "<<'E'\nE\nplanted\nE\n", "<<-E\n\tE\nplanted\n", "\n\\\nplanted"),
    *("<a >/dev/stdin", "1<a >/dev/stdout", "<a >&0 >/dev/fd/1"),
)
NOISE = (
    *" \t\n\r;&|<>()'\"\\`$#{}[]!=*~é",
    *("\\\n", " planted ", "\nplanted\n", ";planted;", " #", "<<E", "<<'E'", "\nE\n", "$'", "$("),
    *(" 2>&1", " >/dev/null ", " <a ", ">&-", " == ", " =~ ", "\\'", '\\"'),
)
FRAMES = (
    *["{}"] * 6,
    *("{} && {}", "{} || {}", "{}; {}", "{} | {}", "{}\n{}", "({})", "{{ {}; }}", "! {}"),
    *("if {}; then {}; fi", "time {}", "timeout 5 {}", "LANG=C {}", "PATH=sub {}", "{} # {}"),
    *("PAGER=planted {}", "cd sub && {}", "{} <<'E'\n{}\nE", "{} <<E\n{}\nE", "echo '{}'"),
    "cat - <<E\n{}\nE",
    *('echo "{}"', "echo \"$(cat <<'E'\n{}\nE\n)\""),
    *("echo $({})", 'echo "a $({}) $({})"', "f=$({}); {}", "echo '$({})'", "ls | xargs {}"),
    *("ls | xargs -I{{}} {} {{}}", "find . -exec {} {{}} +", "find . -exec {} {{}} \\; -name a"),
    *("for f in a new; do {}; done", "for f in * -i; do {}; {}; done", "for f in {}\ndo {}\ndone"),
)


def simple_command(chance):
    name, entry = chance.choice(list(LOCAL.items()))
    flags = [flag for flag in entry.flags if name[0] != "tail" or flag.lower() != "-f"]
    words = [*name]
    for _ in range(chance.randrange(5)):
        pool = chance.choices([flags or OPERANDS, OPERANDS, TRAPS], [4, 5, 2])[0]
        words[-1] += chance.choices([" ", ""], [9, 1])[0] + chance.choice(pool)
    return " ".join(words)


def command(chance):
    text = chance.choice(FRAMES).format(simple_command(chance), simple_command(chance))
    for _ in range(chance.choice([0, 0, 1, 2, 3])):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(NOISE) + text[at:]
    return text


def snapshot(folder):
    found = {}
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            status = os.lstat(path := os.path.join(parent, name))
            # `git status` may note in its index that files are unchanged.
            if name not in ("index", ".git"):
                found[path] = status.st_mode, status.st_size, status.st_mtime_ns
    return found


@pytest.fixture
def scratch(tmp_path):
    """A repository, a home and a planted program, and the environment for them."""
    project, home, programs = (tmp_path / "in" / name for name in ("project", "home", "bin"))
    for folder in (project / "sub", home, programs):
        folder.mkdir(parents=True)
    for name in ("a", "ab", "b", "-delete", "-i", "--output=new", "sub/a", "../home/b"):
        (project / name).write_text("b\na\n")
    for file in (programs / "planted", project / "sub/ls"):
        file.write_text(f"#!/bin/sh\necho ran >> {home}/ran\n")
        file.chmod(0o755)
    env = {"HOME": str(home), "PATH": f"{programs}:/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}
    start = "git init -q --template= && git add . && git -c user.name=a -c user.email=a commit -qma"
    subprocess.run(["bash", "-c", f"{start} && echo c >> a"], cwd=project, env=env, check=True)
    return project, env


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.slow
def test_what_read_only_passes_changes_nothing_and_runs_no_planted_program(scratch, seed):
    project, env = scratch
    place = Workspace(folder=str(project), home=env["HOME"])
    apart = ["unshare", "-rn"]  # Where the system allows it, there is no network at all.
    if not shutil.which("unshare") or subprocess.run([*apart, "true"], check=False).returncode:
        apart = []

    def changes_something(text):
        before = snapshot(project.parent)
        # Its output is read to the end, so that what it left in the background has ended too.
        ended = subprocess.run(
            [*apart, "bash", "-c", text],
            cwd=project,
            env=env,
            input=b"",
            capture_output=True,
            timeout=60,
            check=False,
        )
        return ended and snapshot(project.parent) != before

    assert changes_something("planted")
    chance, passed = random.Random(seed), 0
    while passed < 300:
        if run(READ_ONLY, text := command(chance), place).action == "allow":
            passed += 1
            assert not changes_something(text), text


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_no_text_crashes_the_describer(seed):
    chance = random.Random(seed)
    wrappers = ("sudo -u ", "bash -c ", "eval ", "cd ", "xargs ", "git -C ", "cp ", "\0", "\ud800")
    pieces = (*NOISE, *TRAPS, *OPERANDS, *wrappers)
    for _ in range(1000):
        text = "".join(chance.choices(pieces, k=chance.randrange(12)))
        terms = run(NARROW, text)
        assert all(0 <= part.span[0] <= part.span[1] <= len(text) for part in terms.parts), text


@pytest.mark.parametrize("piece", ["(", ")", "$(", "a=(", "a|", "sudo -a ", "eval ", "cd a;", "a "])
def test_a_huge_or_deep_command_is_given_up_on(piece):
    text = "x " + piece * (shell.LONGEST // len(piece) - 2)
    assert Why.TOO_BIG in [part.why for part in run(READ_ONLY, text).parts]
