"""Masking a tool's outcome by the names of its fields, as its arguments are.

An outcome is text: JSON, a Python `repr`, YAML or prose, and often cut off. So it is searched for
names with a value, and not parsed. It can hide nothing from an approver, so doubt means a mask.
"""

import re

from bot.text.redaction import MASK, mask, scrub
from store.records.requests import Request

_FIELD = re.compile(
    r"""(?:(?P<quote>\\?["'])(?P<quoted>[^"'\\\n]{1,80})(?P=quote)|(?<![\w.-])(?P<bare>[\w.-]{1,80}))"""
    r"[ \t]*[:=][ \t]*(?![ \t]|(?:null|None|[Tt]rue|[Ff]alse)\b)"
)
_STRING = r"""\\"(?:(?!\\").)*(?:\\")?|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?"""
_TOKEN = re.compile(rf"{_STRING}|[][(){{}}]", re.DOTALL)
_LITERAL = re.compile(r"[^\n,}\]]*")
_LINES = re.compile(r"[^\n]*(?:\n[ \t]+[^\n]*)*")
_LINE = re.compile(r"[^\n]*")


def masked(text: str, request: Request) -> str:
    """Mask the value of each field that is secret, or that `redact` names, wherever it recurs."""
    # Where a field stands is not known here, so the last name of a path counts everywhere.
    names = [name.rpartition(".")[2] for name in request.terms.redact]
    parts, values, position = [], [], 0
    for field in _FIELD.finditer(text):
        if field.start() < position:
            continue
        name, start = field["quoted"] or field["bare"], field.end()
        word = "".join(text[start : start + 100].split()[:1]).strip("\\\"',")
        if word and mask({name: word}, names)[0].get(name) == MASK:
            end = _end_of_value(text, start, in_object=bool(field["quote"]))
            parts += [text[position:start], MASK]
            values.append(text[start:end].strip("\\\"'"))
            position = end
    return scrub("".join(parts) + text[position:], values)


def _end_of_value(text: str, start: int, *, in_object: bool) -> int:
    if not _TOKEN.match(text, start) or text.startswith(MASK, start):
        is_block = text[start] in "\r\n|>"  # YAML, which goes on in the indented lines below.
        found = (_LINES if is_block else _LITERAL if in_object else _LINE).match(text, start)
        return found.end() if found else start
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth <= 0:
            return token.end()
    return len(text)
