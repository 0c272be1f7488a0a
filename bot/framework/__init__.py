"""Runs the user's Agent Framework agent or workflow; the only importer of the framework."""

from bot.framework.inspection import Inspection, inspect_agent
from bot.framework.open_runner import open_runner

__all__ = ["Inspection", "inspect_agent", "open_runner"]
