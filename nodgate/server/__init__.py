"""The `nodgate run` process."""
