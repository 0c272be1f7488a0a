"""The only writers of a request, for the agent and the API alike: open, act, start, timers."""
