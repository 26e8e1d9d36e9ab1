"""Keeps the cells of a CSV file as text in a spreadsheet, and reads such cells back."""

import csv
import io
import re
from collections.abc import Iterable

BOM = "\ufeff"
"""Without this at its start, Excel does not read a file as UTF-8."""

_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")
"""Excel shows these as they are written. From twelve digits on it shows an exponent."""
_CONVERTED = re.compile(
    r"""true|false|(?=.*\d)(
        [-+\d\s.,:/%()$€£¥e] | [ap]m
        | jan(uary)? | feb(ruary)? | mar(ch)? | apr(il)? | may | june? | july? | aug(ust)? | sep(t|tember)?
        | oct(ober)? | (nov|dec)(ember)?
    )++""",
    re.IGNORECASE | re.VERBOSE,
)
"""What a spreadsheet may take for a number, a date, a time or a truth value."""
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


def as_csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def as_text(cell: str) -> str:
    """CSV has no types, so an apostrophe goes before whatever a spreadsheet would run or alter, and before another."""
    runs = cell.startswith(("\t", "\r", "\n", "'")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if runs or (_CONVERTED.fullmatch(cell) and not _WHOLE_NUMBER.fullmatch(cell)) else cell


def from_text(cell: str) -> str:
    """Undoes `as_text`, and the ="007" that other programs write. Any other apostrophe is part of the text."""
    if not cell.startswith(("'", "=")):
        return cell
    if formula := _TEXT_FORMULA.fullmatch(cell):
        return formula[1]
    return cell[1:] if as_text(cell[1:]) == cell else cell
