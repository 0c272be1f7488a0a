"""Reading a text file that a person saved."""

from pathlib import Path

from charset_normalizer import from_bytes

from bot.policy.errors import PolicyError

_WIDE = ["utf_16", "utf_16_be", "utf_16_le", "utf_32"]


def decode(data: bytes) -> str | None:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252. None for anything else, or for a mixture."""
    # Offered Windows-1252 as well, the library reads a UTF-8 "€" as three other characters.
    narrow = ["utf_8", "cp1252"] if data.decode("utf-8", "ignore").isascii() else ["utf_8"]
    best = from_bytes(data, cp_isolation=_WIDE if b"\0" in data else narrow, threshold=1.0).best()
    return None if best is None else str(best)


def read_text(path: Path, *, what: str, advice: str) -> str:
    """Read a file. Raises PolicyError, which calls it `what`, if that fails."""
    try:
        text = decode(path.read_bytes())
    except FileNotFoundError as error:
        raise PolicyError(f"{path}: there is no such {what} file. {advice}") from error
    except OSError as error:
        raise PolicyError(f"{path}: cannot read the {what} ({error.strerror}). {advice}") from error
    if text is None:
        raise PolicyError(f"{path}: this is not text in one encoding. Save it as UTF-8.")
    return text
