"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from queues.core import strict_json

Cell = str | int | float | None

_FORMULA = r"[ \"]*+[=+\-@\uff1d\uff0b\uff0d\uff20]"
_AT_THE_START = re.compile(rf"\s|{_FORMULA}")
# Depending on its locale, a spreadsheet also starts a cell after a semicolon, tab or line end.
_WITHIN = re.compile(rf"[;\t\r\n](?={_FORMULA})")


def csv_text(rows: Iterable[Iterable[Cell]]) -> str:
    """Text that could be taken for a formula gets an apostrophe in front. Numbers stay numbers."""
    output = io.StringIO()
    csv.writer(output).writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return output.getvalue()


def cell_of(value: Any) -> Cell:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, dict | list | bool):
        return strict_json.encode(value).decode()
    return value  # type: ignore[no-any-return]


def _inert(text: str) -> str:
    if ";" in text or "\n" in text or "\r" in text or "\t" in text:
        text = _WITHIN.sub(r"\g<0>'", text)
    return "'" + text if _AT_THE_START.match(text) else text
