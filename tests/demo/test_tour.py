"""`nodgate demo --tour`, and what `nodgate demo` refuses."""

import shutil
import signal
import socket

import pytest

pytestmark = pytest.mark.slow


async def test_the_tour_passes_on_a_real_redis_and_leaves_the_users_things_alone(shell):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        theirs.setblocking(False)
        port = theirs.getsockname()[1]
        shell.env |= {"REDIS_URL": f"redis://127.0.0.1:{port}", "PORT": str(port)}
        shell.env |= {"GIT_DIR": str(shell.folder / "theirs.git"), "NODGATE_LEASE": "nonsense"}
        shell.env |= dict.fromkeys(("HTTP_PROXY", "https_proxy"), f"http://127.0.0.1:{port}")
        (shell.folder / ".env").write_text(f"SLACK_API_URL=http://127.0.0.1:{port}/\n")

        code, out, err = await shell.run("--tour")

        assert (code, err) == (0, "")
        with pytest.raises(BlockingIOError):
            theirs.accept()
    assert "rule-based" in out
    assert "kill -9" in out
    assert "✓ git: old-login is gone" in out
    assert "✓ SQLite: the laptop is filed, once" in out
    assert "✓ git: dark-mode was overwritten" in out
    assert [path.name for path in shell.folder.iterdir()] == [".env"]
    assert shell.leftovers() == []


async def test_the_tour_passes_in_memory_and_says_so(shell):
    shell.keep_only("git")
    shell.env["PYTHONIOENCODING"] = "ascii"

    code, out, err = await shell.run("--tour")

    assert (code, err) == (0, "")
    assert "in memory" in out
    assert "kill -9" not in out
    assert "checks passed" in out
    assert shell.leftovers() == []


async def test_the_tour_fails_when_git_only_pretends_to_delete(shell):
    git = shell.keep_only() / "git"
    real = shutil.which("git")
    git.write_text(f'#!/bin/sh\ncase "$*" in *update-ref*) exit 0;; esac\nexec {real} "$@"\n')
    git.chmod(0o755)

    code, out, err = await shell.run("--tour")

    assert code == 1
    assert "✗ git: old-login is gone" in out
    assert err.startswith("nodgate: The tour failed")
    assert shell.leftovers() == []


async def test_ctrl_c_in_the_middle_of_a_restart_leaves_nothing(shell):
    process = await shell.start("--tour")
    async for line in process.stdout:
        if b"2. Restart" in line:
            break
    assert shell.leftovers() != []

    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGINT)
    _, err = await process.communicate()

    assert (process.returncode, err) == (130, b"")
    assert shell.leftovers() == []


async def test_missing_git_gets_one_line(shell):
    shell.keep_only()

    code, out, err = await shell.run()

    assert (code, out) == (1, "")
    assert err == "nodgate: The demo's agent works on a git repository; install git first.\n"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["missing.py:agent"], "There is no file"),
        (["--policy", "missing.yaml"], "missing.yaml"),
        (["--tour", "agent.py:agent"], "leave it out"),
        (["--port", "{taken}"], "choose another --port"),
    ],
)
async def test_a_bad_argument_gets_one_line(shell, arguments, said):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        code, _, err = await shell.run(*(each.format(taken=port) for each in arguments))

    assert code == 1
    assert said in err
    assert err.count("\n") == 1
    assert shell.leftovers() == []
