"""The policy file, and the terms that it gives a call."""
