"""nodgate: a Slack approval bot for Microsoft Agent Framework agents."""
