"""Reads XLSX, each cell as text."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import IO, Any

from apps.campaigns.imports.columns import HEADER_WITHIN, NO_HEADER, find_header
from apps.campaigns.imports.tables import Dated, Refused, Row, Table

MAX_UNPACKED_BYTES = 512 * 2**20
MAX_ROWS = 2**20
EXACT_DIGITS = 15
"""Spreadsheets round a number that has more."""

_PADDED = re.compile(r"(\+?)(0+|#+)")


@contextmanager
def read(file: IO[bytes], sheet: str) -> Iterator[Table]:
    import openpyxl

    with _parsing():
        with zipfile.ZipFile(file) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise Refused(f"The workbook unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB. Save it as CSV.")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        chosen, header = _choose(book.worksheets, sheet)
        notes = [f"Of its sheets, only “{chosen.title}” is read."] if len(book.worksheets) > 1 else []
        yield Table(header, islice(_rows(chosen), header.line, None), notes)


@contextmanager
def _parsing() -> Iterator[None]:
    """openpyxl has no error of its own for a damaged file, and raises whatever its parsers do."""
    try:
        yield
    except (Refused, MemoryError):
        raise
    except Exception as error:
        raise Refused("The file is damaged, or is not an XLSX workbook. Save it again as XLSX or CSV.") from error


def _choose(sheets: list[Any], name: str) -> tuple[Any, Row]:
    wanted = [sheet for sheet in sheets if (sheet.title == name if name else sheet.sheet_state == "visible")]
    if name and not wanted:
        raise Refused(f"No sheet is named {name!r}. The workbook has {_titles(sheets)}.")
    headers = {sheet: header for sheet in wanted if (header := find_header(islice(_rows(sheet), HEADER_WITHIN)))}
    if not headers:
        raise Refused(NO_HEADER)
    if len(headers) > 1:
        raise Refused(f"Several sheets have a user_id column: {_titles(list(headers))}. Name the sheet to import.")
    return headers.popitem()


def _titles(sheets: list[Any]) -> str:
    return ", ".join(f"“{sheet.title}”" for sheet in sheets)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state too small a size, and openpyxl would stop there.
    with _parsing():
        for line, cells in enumerate(sheet.iter_rows(), 1):
            if line > MAX_ROWS:
                raise Refused(f"A sheet has at most {MAX_ROWS:,} rows. Save it as CSV.")
            yield Row(line, [_text(cell) for cell in cells])


def _text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str():
            return value.replace("_x000D_", "")  # A carriage return, which openpyxl leaves escaped.
        case bool():
            return str(value).lower()
        case datetime() if value.time() == time():
            return Dated(value.date())
        case date() | time():
            return Dated(value.isoformat())
        case timedelta():
            return Dated(value)
    return _number(value, cell.number_format)


def _number(value: float, shown_as: str) -> str:
    if not abs(value) < 10**EXACT_DIGITS:
        return f"{value:.{EXACT_DIGITS - 1}E}"
    digits = f"{Decimal(f'{value:.{EXACT_DIGITS}g}'):f}"
    # A format such as 00000 or +0 shows what storing an id or a phone as a number took away.
    if digits.isdigit() and (padded := _PADDED.fullmatch(shown_as.replace("\\", "").replace('"', ""))):
        return padded[1] + digits.zfill(padded[2].count("0"))
    return digits
