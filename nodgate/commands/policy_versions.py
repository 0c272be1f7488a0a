"""`nodgate policy`: the versions that have been in force, and the text of each."""

import sys

from bot.requests import policy_versions
from nodgate.commands.terminal import print_table
from store.database import Store
from store.errors import NodgateError
from store.records.policies import POLICY_VERSIONS, PolicyVersion


async def print_policy(store: Store, *, wanted: str | None) -> None:
    """Print the text of the version that starts with `wanted`, or else list all versions."""
    stored = [one async for one in store.scan(PolicyVersion, POLICY_VERSIONS)]
    replicas = (await policy_versions.status(store)).versions
    if not stored:
        raise NodgateError("No policy is stored yet; the bot stores its own when it starts.")
    if not wanted:
        rows = [
            (one.id, f"{one.first_used_at:%Y-%m-%d %H:%M} UTC", str(replicas.get(one.id, 0)))
            for one in stored
        ]
        print_table(("VERSION", "FIRST USED", "REPLICAS"), rows)
        return
    found = [one for one in stored if one.id.startswith(wanted.strip().lower())]
    if not found:
        raise NodgateError(f"No stored version starts with {wanted}; `nodgate policy` lists them.")
    if len({one.id.partition("-")[0] for one in found}) > 1:
        raise NodgateError(f"Several versions start with {wanted}; give more of it.")
    # A request records only the hash, which versions share if only their functions differ.
    for one in found:
        print(f"# Version {one.id}, first used {one.first_used_at:%Y-%m-%d %H:%M} UTC")
        for name, sha256 in one.files.items():
            print(f"#   {name} sha256:{sha256}")
    sys.stdout.write(found[0].text)
