"""Runs the user's Agent Framework agent or workflow; the only importer of the framework."""

from bot.agent.inspection import Inspection, inspect_agent
from bot.agent.opening import open_runner

__all__ = ["Inspection", "inspect_agent", "open_runner"]
