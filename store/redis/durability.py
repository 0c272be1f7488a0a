"""Whether this Redis keeps what it is given, on which every promise rests."""

from store.errors import CommandRefusedError
from store.findings import Finding
from store.redis.connection import Connection

_HOSTED = (
    "If your host does not let you, choose a plan with persistence and a replica, and add "
    "min_replicas=1 to REDIS_URL: a tool then starts only once two servers know of it."
)


async def examine(connection: Connection) -> list[Finding]:
    return [*await _about_wait(connection), *await _about_settings(connection)]


async def _about_wait(connection: Connection) -> list[Finding]:
    try:
        if connection.may_need_replicas:
            await connection.call_alone("WAIT", 0, 1)
    except CommandRefusedError:
        problem = (
            "Redis refuses WAIT, so no tool starts while it has a replica. Allow WAIT, or set "
            "min_replicas=0 in REDIS_URL; a failover can then repeat a tool."
        )
        return [Finding(problem, fatal=bool(await connection.replicas_needed()))]
    return []


async def _about_settings(connection: Connection) -> list[Finding]:
    try:
        info = await connection.call("INFO")
    except CommandRefusedError:
        return [Finding(await _about_hidden_info(connection))]
    findings = _about_replicas(await connection.replicas_needed(), info.get("connected_slaves", 0))
    eviction = str(info.get("maxmemory_policy", ""))
    if eviction.startswith("allkeys"):
        problem = (
            f"Redis may evict pending approvals ({eviction}); set maxmemory-policy noeviction."
        )
        findings.append(Finding(problem, fatal=True))
    elif eviction.startswith("volatile"):
        problem = f"A full Redis may forget which events and quiet calls it has seen ({eviction}); "
        findings.append(Finding(problem + "set maxmemory-policy noeviction."))
    if not info.get("aof_enabled"):
        problem = (
            "Redis has no append-only file, so a restart can lose decisions or repeat a tool; "
        )
        return [
            *findings,
            Finding(f"{problem}set appendonly yes and appendfsync always. {_HOSTED}"),
        ]
    try:
        fsync = (await connection.call("CONFIG GET", "appendfsync")).get("appendfsync")
    except CommandRefusedError:  # Hosted servers forbid CONFIG.
        fsync = "hidden"
    if fsync != "always":
        problem = f"Redis's appendfsync is {fsync}, so a crash may lose its last writes; "
        findings.append(Finding(f"{problem}set appendfsync always. {_HOSTED}"))
    return findings


async def _about_hidden_info(connection: Connection) -> str:
    problem = (
        "Redis forbids INFO, so nodgate cannot check that it evicts nothing and keeps every write; "
        "make sure of maxmemory-policy noeviction and appendfsync always."
    )
    if await connection.replicas_needed():
        return problem
    return (
        f"{problem} Nor can it see replicas, so no tool's start waits for one, and a failover "
        "can repeat a tool; if there are any, set min_replicas=1 in REDIS_URL."
    )


def _about_replicas(needed: int, connected: int) -> list[Finding]:
    if connected < needed:
        problem = f"No tool starts while Redis has {connected} replicas of the {needed} needed; "
        return [Finding(problem + "add one, or lower min_replicas in REDIS_URL.")]
    if connected and not needed:
        problem = "A failover of Redis can repeat a tool, because no replica confirms its start; "
        return [Finding(problem + "set min_replicas=1 in REDIS_URL.")]
    return []
