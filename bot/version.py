"""Which nodgate this is."""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path

_PACKAGES = ("bot", "handlers", "nodgate", "store")
_HOME = Path(__file__).parents[1]


@cache
def version() -> str:
    """As it was built. An editable install changes after that, so it adds a hash of its files."""
    built = metadata.version("nodgate")
    if not (_HOME / "pyproject.toml").exists():
        return built
    digest = hashlib.sha256(b"".join(own_files().values())).hexdigest()[:10]
    return f"{built}{'.' if '+' in built else '+'}e{digest}"


def own_files() -> dict[str, bytes]:
    return {
        path.relative_to(_HOME).as_posix(): path.read_bytes()
        for package in _PACKAGES
        for path in sorted((_HOME / package).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
