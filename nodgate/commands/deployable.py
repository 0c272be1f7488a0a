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
from bot.version import own_files, version

_WHEEL = "Wheel-Version: 1.0\nGenerator: nodgate\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_WEB = "web: HOST=${HOST:-0.0.0.0} exec nodgate run"
_WORKER = "worker: exec nodgate run"
"""For a bot that nothing calls over HTTP, without which a web dyno may be put to sleep."""


def deployment_files(folder: Path, *, is_called: bool) -> dict[str, bytes]:
    """The files by their paths in the folder. A clone of nodgate has its own, and gets none.

    nodgate goes in as a wheel, because a package of that name in a registry would be a stranger's.
    """
    if _is_clone(folder):
        return {}
    return {
        "Procfile": f"{_WEB if is_called else _WORKER}\n".encode(),
        ".python-version": b"3.11\n",
        "requirements.txt": f"{_requirement()}\n# Add what your agent imports.\n".encode(),
        _wheel_path(): _own_wheel(),
    }


def deployment_advice(folder: Path, *, is_called: bool) -> Iterator[str]:
    """Say what to change in each file that was kept, and that would not run this nodgate."""
    if _is_clone(folder):
        return
    process = _WEB if is_called else _WORKER
    for name, line in (("requirements.txt", _requirement()), ("Procfile", process)):
        if not (named := _line_of_nodgate(folder / name)):
            yield (
                f"Your {name} does not name nodgate, so this folder may not deploy as it is. "
                f"It needs a line like this:\n  {line}"
            )
        elif (old := re.search(r"vendor/nodgate-\S+\.whl", named)) and old[0] != _wheel_path():
            yield (
                f"Your {name} installs another nodgate. To deploy this one, delete {old[0]}, and "
                f"name this wheel in its place:\n  ./{_wheel_path()}"
            )


def _is_clone(folder: Path) -> bool:
    return (folder / "nodgate" / "__main__.py").exists()


def _line_of_nodgate(path: Path) -> str:
    try:
        file = decode(path.read_bytes())
    except OSError:
        return ""
    found = file and re.search(r"^[^#\n]*nodgate.*", file.text, re.MULTILINE | re.IGNORECASE)
    return found[0] if found else ""


def _wheel_path() -> str:
    return f"vendor/nodgate-{version()}-py3-none-any.whl"


def _requirement() -> str:
    return f"./{_wheel_path()}[openai]"


def _own_wheel() -> bytes:
    """Pack the running nodgate up again, however it was installed."""
    installed = distribution("nodgate")
    about, files = f"nodgate-{version()}.dist-info", own_files()
    files[f"{about}/WHEEL"] = _WHEEL.encode()
    for name in ("METADATA", "entry_points.txt"):
        text = re.sub(r"(?m)^Version: .*", f"Version: {version()}", installed.read_text(name) or "")
        files[f"{about}/{name}"] = text.encode()
    rows = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{about}/RECORD"] = "".join([*rows, f"{about}/RECORD,,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return packed.getvalue()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
