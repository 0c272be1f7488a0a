"""The files that let a platform with buildpacks, such as Heroku, run a folder from `init`."""

import base64
import hashlib
import io
import zipfile
from importlib.metadata import distribution
from pathlib import Path

_PACKAGES = ("bot", "handlers", "nodgate", "store")
_HOME = Path(__file__).parents[2]
_WHEEL = "Wheel-Version: 1.0\nGenerator: nodgate\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def deployment_files(folder: Path) -> dict[str, bytes]:
    """The files by their paths in the folder. A clone of nodgate has its own, and gets none.

    nodgate goes in as a wheel, because a package of that name in a registry would be a stranger's.
    """
    if (folder / "nodgate" / "__main__.py").exists():
        return {}
    wheel = f"vendor/nodgate-{distribution('nodgate').version}-py3-none-any.whl"
    return {
        "Procfile": b"web: HOST=${HOST:-0.0.0.0} exec nodgate run\n",
        ".python-version": b"3.11\n",
        "requirements.txt": f"./{wheel}[openai]\n# Add what your agent imports.\n".encode(),
        wheel: _own_wheel(),
    }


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
