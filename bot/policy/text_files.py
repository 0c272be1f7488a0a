"""Reading a text file that a person saved."""

from pathlib import Path

from bot.policy.errors import PolicyError
from bot.text.decoding import Decoded, decode


def read_text(path: Path, *, what: str, advice: str) -> Decoded:
    """Read a file. Raises PolicyError, which calls it `what`, if that fails."""
    try:
        text = decode(path.read_bytes())
    except FileNotFoundError as error:
        raise PolicyError(f"{path}: there is no such {what} file. {advice}") from error
    except OSError as error:
        raise PolicyError(f"{path}: cannot read the {what} ({error.strerror}). {advice}") from error
    if text is None:
        raise PolicyError(f"{path}: this is not plain text. Save it as UTF-8.")
    return text
