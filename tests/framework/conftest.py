import os

import pytest

from tests.framework.bank import Bank
from tests.framework.openai_server import OpenAIServer, listening


@pytest.fixture
async def openai(monkeypatch):
    """A stand-in for OpenAI, and an environment that can lead a client nowhere else."""
    pytest.importorskip("agent_framework_openai")
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "AZURE_OPENAI_")):
            monkeypatch.delenv(name)
    server = OpenAIServer()
    async with listening(server.handle) as server.url:
        server.env = {
            "OPENAI_API_KEY": "test",
            "OPENAI_MODEL": "m",
            "OPENAI_BASE_URL": f"{server.url}/v1",
        }
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def effects(monkeypatch, tmp_path):
    """Returns what the tools of cast.py have done, in this process or in one that it starts."""
    file = tmp_path / "effects"
    file.touch()
    monkeypatch.setenv("CAST_EFFECTS", str(file))
    return lambda: file.read_text().splitlines()
