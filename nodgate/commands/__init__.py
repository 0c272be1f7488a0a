"""What each command does. Its signature is in `nodgate.cli`."""
