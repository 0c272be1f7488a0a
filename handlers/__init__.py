"""Where the bot meets people: Slack listeners, delivery and the HTTP API."""
