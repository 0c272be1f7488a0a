"""What the bot does. Knows nothing of Slack."""
