"""Slack's Web API and its directory of people."""
