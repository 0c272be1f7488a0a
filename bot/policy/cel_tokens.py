"""Splitting a condition into its tokens, since the CEL library offers no syntax tree."""

import re

import cel

COMPARING = {"==", "!=", "<", "<=", ">", ">="}
_TOKEN = re.compile(
    r"""//[^\n]*
    | [bB]?[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')
    | [bB]?(?: "{3}(?:\\.|[^\\])*?"{3} | '{3}(?:\\.|[^\\])*?'{3} )
    | [bB]?(?: "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' )
    | `[^`]*`
    | (?:\d*\.)?\d+[eE][+-]?\d+ | \d*\.\d+ | \w+ | [=!<>]= | && | \|\| | \S""",
    re.VERBOSE | re.DOTALL,
)


def tokens_of(source: str) -> list[str]:
    """Split a condition, leaving out its comments."""
    return [token for token in _TOKEN.findall(source) if not token.startswith("//")]


def text_of(token: str) -> str | None:
    """The value of a string literal, or None for any other token."""
    if len(token) < 2 or token[-1] not in "\"'" or token[0] in "bB":
        return None
    try:
        return str(cel.evaluate(token))
    except ValueError:
        return None
