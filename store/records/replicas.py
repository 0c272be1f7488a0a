"""What a running replica says of itself."""

from store.records.base import Frozen


class Replica(Frozen):
    id: str
    agent: str | None
    """Its agent's name, which may be empty. None if it serves only the API."""
    identities: dict[str, str] = {}
    """Those of an agent without a name, by tool."""
    tools: tuple[str, ...]
    policy: str
    """The version of the policy in force there."""
    until: float = 0
    """When it is taken to be gone, in seconds on Redis's clock. Like a lease, it is real time."""
