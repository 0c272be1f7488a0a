"""Turning the bytes of a file that a person saved into text."""

from dataclasses import dataclass

from bs4 import UnicodeDammit


@dataclass(frozen=True)
class Decoded:
    text: str
    guess: str = ""
    """The encoding, if it was only guessed. Then any character beyond ASCII may be wrong."""


def decode(data: bytes) -> Decoded | None:
    """Decode a file, or return None if it is not text.

    Only UTF-8, and an encoding that a byte order mark names, are known for sure.
    """
    if not data:
        return Decoded("")
    read = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, encoding = read.unicode_markup or "", read.original_encoding or "utf-8"
    is_mended = bool(text) and read.contains_replacement_characters
    is_guess = is_mended or encoding != (read.detector.sniffed_encoding or "utf-8")
    if "\0" in text or (is_guess and b"\0" in data):
        return None
    return Decoded(text, encoding if is_guess else "")
