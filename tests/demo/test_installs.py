"""An installed nodgate plays its tour, with no checkout in sight."""

import os
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.demo.conftest import ROOT

pytestmark = pytest.mark.slow

ENV = {k: v for k, v in os.environ.items() if k != "PYTHONPATH" and not k.startswith("GIT_")}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the project as it is now, committed or not."""
    copy = tmp_path / "source"
    for package in ("bot", "handlers", "nodgate", "store"):
        shutil.copytree(ROOT / package, copy / package)
    for file in filter(Path.is_file, ROOT.iterdir()):
        if file.name not in (".env", ".git"):
            shutil.copy(file, copy)
    who = ("-c", "user.name=Ana", "-c", "user.email=ana@example.com", "-c", "commit.gpgsign=false")
    for step in (("init",), ("add", "."), (*who, "commit", "--message", "Snapshot")):
        run("git", *step, cwd=copy)
    return copy


def test_an_install_from_git_plays_the_tour(source, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    # Python reads no .pth file in a folder that is added this way, so our editable install is not
    # borrowed with the dependencies.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    sees = "import importlib.util as u; print(u.find_spec('nodgate'), u.find_spec('store'))"
    assert run(python, "-c", sees, cwd=tmp_path) == "None None\n"

    target = f"git+{source.as_uri()}"
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(python, "-m", "pip", "install", *offline, target, cwd=tmp_path)
    shutil.rmtree(source)

    assert "checks passed" in run(home / "bin" / "nodgate", "demo", "--tour", cwd=tmp_path)
