"""The version that the build gives, from each form that the source comes in."""

import os
import shutil
import subprocess
import sys
import tarfile

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager
from packaging.version import Version

from bot import version as running
from tests.support.world import ROOT


def git(folder, *words):
    who = ("-c", "user.name=Ana", "-c", "user.email=ana@example.com", "-c", "commit.gpgsign=false")
    return subprocess.check_output(["git", *who, *words], cwd=folder, text=True).strip()


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    for package in ("bot", "handlers", "nodgate", "store"):
        (folder / package).mkdir(parents=True)
        (folder / package / "__init__.py").touch()
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture
def built(monkeypatch):
    monkeypatch.delenv("SOURCE_VERSION", raising=False)

    def version_of(folder):
        monkeypatch.chdir(folder)
        return ProjectMetadata(str(folder), PluginManager()).version

    return version_of


def test_no_two_states_of_a_repository_share_a_version(source, built, tmp_path):
    git(source, "init", "-q")
    git(source, "add", ".")
    versions = []
    for text in ("a", "b"):
        git(source, "commit", "-qam", "Change")
        versions.append(built(source))
        assert versions[-1].endswith("+g" + git(source, "rev-parse", "--short", "HEAD"))
        (source / "bot/__init__.py").write_text(text)
        versions.append(built(source))
    assert Version("0.1.0") < Version(versions[0]) < Version(versions[2])
    (source / "bot/__init__.py").write_text("c")
    versions.append(built(source))
    git(source, "commit", "-qam", "Release")
    git(source, "tag", "v1.2.0")
    assert built(source) == "1.2.0"
    git(tmp_path, "clone", "-q", "--depth=1", "--no-tags", source.as_uri(), "shallow")
    versions.append(built(tmp_path / "shallow"))
    assert len(set(versions)) == 6


def test_without_git_the_files_tell_builds_apart(source, built, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)  # As in the image.
    first = built(source)
    assert built(source) == first
    (source / "store/new.py").write_text("a = 1")
    assert built(source) != first
    monkeypatch.setenv("SOURCE_VERSION", "1a2b3c4" + "0" * 33)
    assert built(source).startswith("0.1.0+g1a2b3c4.h")


@pytest.mark.slow
def test_an_sdist_keeps_its_version(source, built, tmp_path):
    for step in (("init", "-q"), ("add", "."), ("commit", "-qm", "Start")):
        git(source, *step)
    version = built(source)
    build = (sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path)
    subprocess.run(build, cwd=source, check=True)
    with tarfile.open(tmp_path / f"nodgate-{version}.tar.gz") as sdist:
        sdist.extractall(tmp_path, filter="data")
    assert built(tmp_path / f"nodgate-{version}") == version


def test_an_editable_install_follows_its_files(source, monkeypatch):
    monkeypatch.setattr(running, "_HOME", source)
    before = running.version.__wrapped__()
    (source / "bot/__init__.py").write_text("a = 1")
    assert Version(running.version.__wrapped__()) != Version(before)


def test_a_copy_inside_another_repository_takes_nothing_from_it(source, built, tmp_path):
    alone = built(source)
    (tmp_path / ".gitignore").write_text("source")
    for step in (("init", "-q"), ("add", "."), ("commit", "-qm", "Start"), ("tag", "v9.0.0")):
        git(tmp_path, *step)
    assert built(source) == alone
