"""What Slack sends us: Bolt's listeners, and the two transports."""
