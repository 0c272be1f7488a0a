"""The files that let a platform with buildpacks, such as Heroku, run a folder from `init`."""

import base64
import hashlib
import io
import re
import zipfile
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

from bot.text.decoding import decode

_PACKAGES = ("bot", "handlers", "nodgate", "store")
_HOME = Path(__file__).parents[2]
_WHEEL = "Wheel-Version: 1.0\nGenerator: nodgate\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_PROCESS = "web: HOST=${HOST:-0.0.0.0} exec nodgate run"


def deployment_files(folder: Path) -> dict[str, bytes]:
    """The files by their paths in the folder. A clone of nodgate has its own, and gets none.

    nodgate goes in as a wheel, because a package of that name in a registry would be a stranger's.
    """
    if _is_clone(folder):
        return {}
    return {
        "Procfile": f"{_PROCESS}\n".encode(),
        ".python-version": b"3.11\n",
        "requirements.txt": f"{_requirement()}\n# Add what your agent imports.\n".encode(),
        _wheel_path(): _own_wheel(),
    }


def deployment_advice(folder: Path) -> Iterator[str]:
    """Say what to add to each file that was kept, and that would not install or start nodgate."""
    if _is_clone(folder):
        return
    for name, line in (("requirements.txt", _requirement()), ("Procfile", _PROCESS)):
        if not _names_nodgate(folder / name):
            yield (
                f"Your {name} does not name nodgate, so this folder may not deploy as it is. "
                f"It needs a line like this:\n  {line}"
            )


def _is_clone(folder: Path) -> bool:
    return (folder / "nodgate" / "__main__.py").exists()


def _names_nodgate(path: Path) -> bool:
    try:
        file = decode(path.read_bytes())
    except OSError:
        return False
    return bool(file and re.search(r"^[^#\n]*nodgate", file.text, re.MULTILINE | re.IGNORECASE))


def _wheel_path() -> str:
    return f"vendor/nodgate-{distribution('nodgate').version}-py3-none-any.whl"


def _requirement() -> str:
    return f"./{_wheel_path()}[openai]"


def _own_wheel() -> bytes:
    """Pack the running nodgate up again, however it was installed."""
    installed = distribution("nodgate")
    about = f"nodgate-{installed.version}.dist-info"
    files = {
        path.relative_to(_HOME).as_posix(): path.read_bytes()
        for package in _PACKAGES
        for path in sorted((_HOME / package).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    files[f"{about}/WHEEL"] = _WHEEL.encode()
    for name in ("METADATA", "entry_points.txt"):
        files[f"{about}/{name}"] = (installed.read_text(name) or "").encode()
    rows = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{about}/RECORD"] = "".join([*rows, f"{about}/RECORD,,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return packed.getvalue()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
