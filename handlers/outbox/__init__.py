"""Everything that is sent to Slack, and when."""
