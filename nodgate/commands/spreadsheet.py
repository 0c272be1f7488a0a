"""CSV that a spreadsheet shows as it was written."""

import csv
import json
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence

from bot.text.characters import visible

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_UTF8_MARK = "\ufeff"


async def print_csv(columns: Sequence[str], rows: AsyncIterator[Mapping[str, object]]) -> None:
    """Print the rows as UTF-8.

    Excel reads "Jürgen" rightly only after a byte order mark, which scripts take for part of the
    first heading. So the rows go to a file first, to learn whether any of them needs it.
    """
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as file:
        # Every cell is quoted, so that a spreadsheet that splits on semicolons starts no new one.
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(columns)
        is_ascii = True
        async for row in rows:
            cells = [_cell(row[column]) for column in columns]
            is_ascii = is_ascii and all(map(str.isascii, cells))
            writer.writerow(cells)
        file.seek(0)
        sys.stdout.buffer.write(b"" if is_ascii else _UTF8_MARK.encode())
        sys.stdout.buffer.writelines(line.encode() for line in file)


def _cell(value: object) -> str:
    """Text that a spreadsheet takes for neither a formula nor a number, as it would 2345E6."""
    if isinstance(value, dict):
        return _json(value)
    cell = visible(str(value or "")).replace(";", ",")
    numeric = cell.replace("E", "", 1).isdigit()
    return f"'{cell}" if numeric or cell.lstrip().startswith(_FORMULA_STARTS) else cell


def _json(value: object) -> str:
    """JSON in which letters stand as they are, and only semicolons and the unseen are escaped."""
    text = json.dumps(value, ensure_ascii=False).replace(";", "\\u003b")
    if visible(text) == text:
        return text
    return "".join(c if visible(c) == c else json.dumps(c)[1:-1] for c in text)
