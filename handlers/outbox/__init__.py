"""All that is sent to Slack. `senders` picks a sender, and `delivery` stores its outcome."""
