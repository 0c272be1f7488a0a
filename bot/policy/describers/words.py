"""What bash makes of one word: its quotes taken off, and whether it expands."""

import re
from collections.abc import Sequence

from store.records.facts import Span, Word

_PIECE = re.compile(
    r"""(?P<bare>[^\s\x00-\x1f'"\\$`;&|<>()]+)
    |'(?P<single>[^']*)'
    |\\(?P<escaped>[^\n])
    |"(?P<double>(?:[^"\\$`]++|\\.|\$(?=[?"'\s/|).,]|\\[^\n]))*+)"
    |\$'(?P<ansi>(?:[^'\\]|\\[nt])*+)'
    |(?P<dollar>\$\?|\$(?=/|\Z))""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_PLAIN = re.compile(r"[\w./=:,+-]+")
_HOME = re.compile(r'("?)\$(?:HOME|\{HOME\})(?=["/]|\Z)')
_QUOTED_TEXT = re.compile(
    r""""\$\(cat <<'(\w+)'\n((?:(?!\1)[^\n]*+\n)*+)\1\n\s*+\)\"""", flags=re.ASCII
)
"""How agents pass several lines, such as a commit's message. It expands to just those."""
OWN_VARIABLE = r"(?!\w*(?:path|proxy)|npm_)[a-z][a-z0-9_]*+"
"""A name that means nothing to a shell or a program. zsh has `path` for PATH."""
_NAME = rf"(?:{OWN_VARIABLE}|HOME|PATH|PWD|USER|SHELL|GOPATH|PYTHONPATH|VIRTUAL_ENV)"
_NO_SECRET = re.compile(rf"\$(?:{_NAME}(?![\w\[])|\{{{_NAME}\}})", re.ASCII)
_FLAT_SUBSTITUTION = re.compile(
    r"""(?<![\\$])\$\((?:[^()'"`\\$#\n]|\$\w|'[^'\n]*+'|"(?:[^"`\\$\n]|\$\w)*+")++\)"""
)
"""It has nothing in it that could make bash end it in another place."""


def is_only_text(text: str, word: Span, substitutions: Sequence[Span]) -> bool:
    """Whether expanding the word runs just those commands, sets nothing and shows no secret."""
    pieces, position = [], word[0]
    for start, end in substitutions:
        if start - 2 < position or not _FLAT_SUBSTITUTION.fullmatch(text, start - 2, end + 1):
            return False
        pieces.append(text[position : start - 2])
        position = end + 1
    return bool(read_word(_NO_SECRET.sub(".", ".".join([*pieces, text[position : word[1]]]))))


def read_word(source: str) -> Word | None:
    """None unless this is one whole word, with nothing in it that a variable or a command fills."""
    if _PLAIN.fullmatch(source):
        return Word(source)
    if quoted := _QUOTED_TEXT.fullmatch(source):
        return Word(quoted[2].rstrip("\n"))
    home = _HOME.match(source)
    rest = home[1] + source[home.end() :] if home else source
    text, unquoted, position = [], [], 0
    while position < len(rest):
        if not (piece := _PIECE.match(rest, position)):
            return None
        kind, position = piece.lastgroup or "", piece.end()
        text.append(_unescaped(kind, piece[kind]))
        unquoted.append(piece[0] if kind == "bare" else "_")
    word, bare = "".join(text), "".join(unquoted)
    if home:
        word, bare = f"~{word}", f"~{word[:1]}{bare}" if word else "~"
    braced = bare.partition("{")[2].rpartition("}")[0]
    if "," in braced or ".." in braced or re.match(r"#|~[^/]", bare):
        return None
    if word.partition("/")[0] == "~" and not bare.startswith("~"):
        word = f"./{word}"
    is_glob = "*" in bare or "?" in bare or "]" in bare.partition("[")[2]
    return Word(word, "glob" if is_glob else "plain")


def _unescaped(kind: str, text: str) -> str:
    if kind == "double":
        return re.sub(r'\\(?:([$`"\\])|\n)', lambda found: found[1] or "", text)
    return text.replace(r"\n", "\n").replace(r"\t", "\t") if kind == "ansi" else text
