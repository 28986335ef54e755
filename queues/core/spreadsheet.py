"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

Cell = str | int | float | None

# Depending on its locale, a spreadsheet also starts a cell after a semicolon, tab or line end.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[ \"]{0,40}+[=+\-@\uff1d\uff0b\uff0d\uff20])")
_LEADING_SPACE = re.compile(r"\s")


def csv_text(rows: Iterable[Iterable[Cell]]) -> str:
    """Text that could be taken for a formula gets an apostrophe in front. Numbers stay numbers."""
    output = io.StringIO()
    csv.writer(output).writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return output.getvalue()


def _inert(text: str) -> str:
    text = _FORMULA_START.sub(r"\1'", text)
    return "'" + text if _LEADING_SPACE.match(text) else text
