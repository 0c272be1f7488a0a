"""The rules for what is sent to Slack: in what order, how fast, and how much of it."""
