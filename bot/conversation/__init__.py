"""Threads and turns: which message reaches the agent, and what comes back."""
