"""`nodgate demo`: the real bot against the sandbox, with a sample agent and a tour."""
