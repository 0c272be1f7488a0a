"""An agent that keeps the team's notes in ./notes, and asks before it changes one.

    pip install agent-framework-openai
    nodgate run examples/openai_agent.py:agent

OpenAI:          OPENAI_API_KEY, OPENAI_MODEL
Compatible URL:  the same, and OPENAI_BASE_URL
Azure OpenAI:    AZURE_OPENAI_ENDPOINT, AZURE_OPENAI_API_KEY, AZURE_OPENAI_MODEL (the deployment)
"""

from pathlib import Path
from typing import Annotated

from agent_framework import Agent, tool
from agent_framework.openai import OpenAIChatCompletionClient
from pydantic import Field

NOTES = Path("notes")

Name = Annotated[str, Field(pattern=r"^[a-z0-9-]{1,60}$", description="Such as on-call-rota")]


@tool
def read_notes() -> dict[str, str]:
    """Read all notes, by name."""
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(NOTES.glob("*.md"))}


@tool(approval_mode="always_require")
def save_note(name: Name, text: str) -> str:
    """Create a note, or replace its text."""
    NOTES.mkdir(exist_ok=True)
    (NOTES / f"{name}.md").write_text(text, encoding="utf-8")
    return f"Saved {name}."


@tool(approval_mode="always_require")
def delete_note(name: Name) -> str:
    """Delete a note for good."""
    (NOTES / f"{name}.md").unlink()
    return f"Deleted {name}."


agent = Agent(
    OpenAIChatCompletionClient(),
    instructions="You keep the team's notes. Call tools without asking first; people approve them.",
    tools=[read_notes, save_note, delete_note],
)
