"""Reads CSV, with whichever delimiter its header has."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import IO

from apps.campaigns.imports.columns import HEADER_WITHIN, NO_HEADER, find_header, likeness
from apps.campaigns.imports.tables import Refused, Row, Table

DELIMITERS = ",;\t|"
MAX_ROW_LENGTH = 128 * 1024
"""Also the csv module's limit for one cell."""

_MARKS = {codecs.BOM_UTF8: "UTF-8", codecs.BOM_UTF16_LE: "UTF-16", codecs.BOM_UTF16_BE: "UTF-16"}
_PADDING = re.compile('" +')
_UNCLOSED = 'Line {:,}: a quote (") opens a cell and is not closed, so the rows after it cannot be told apart.'


def check_encoding(name: str) -> None:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise Refused(f"There is no encoding named {name!r}. Try one such as windows-1252 or shift_jis.") from None


@contextmanager
def read(file: IO[bytes], encoding: str) -> Iterator[Table]:
    start = file.read(3)
    file.seek(0)
    encoding = next((name for mark, name in _MARKS.items() if start.startswith(mark)), encoding or "UTF-8")
    check_encoding(encoding)
    text = io.TextIOWrapper(file, encoding)
    try:
        lines = _lines(text)
        head = list(islice(lines, HEADER_WITHIN))
        delimiter, header = _header(head)
        rows = _rows(chain(head[header.line - 1 :], lines), delimiter, header.line)
        yield Table(next(rows), rows)
    finally:
        text.detach()


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    number = 1
    try:
        while line := text.readline(MAX_ROW_LENGTH):
            if len(line) == MAX_ROW_LENGTH:
                raise Refused(f"Line {number:,} has {MAX_ROW_LENGTH:,} characters or more, which is too many.")
            yield line.removeprefix("\ufeff")
            number += 1
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            number += error.object[: error.start].count(b"\n")
        raise Refused(
            f"The file is not {text.encoding} text, from line {number:,}. Save it as “CSV UTF-8” or XLSX, or name its "
            "encoding: Excel's plain “CSV” is windows-1252 in Western Europe and the Americas."
        ) from None


def _header(head: list[str]) -> tuple[str, Row]:
    found = {delimiter: header for delimiter in DELIMITERS if (header := find_header(_each_line(head, delimiter)))}
    if found:
        return max(found.items(), key=lambda item: (likeness(item[1]), -item[1].line, len(item[1].cells)))
    if not "".join(head).strip():
        raise Refused("The file is empty.")
    raise Refused(NO_HEADER)


def _each_line(head: list[str], delimiter: str) -> Iterator[Row]:
    """The row that would start at each line, so that a stray quote in a title hides nothing."""
    for index in range(len(head)):
        with suppress(csv.Error):
            yield Row(index + 1, next(csv.reader(head[index:], delimiter=delimiter, skipinitialspace=True)))


def _rows(lines: Iterable[str], delimiter: str, number: int) -> Iterator[Row]:
    """The lenient reader allows padding after a quote. It also lets an open quote swallow the lines below, so a row of
    several lines is read again strictly."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        length = 0
        for line in chain(lines, ["\n"]):  # One more, for a quote left open on the last line to swallow.
            length = length + len(line) if taken else len(line)
            if length >= MAX_ROW_LENGTH:
                raise Refused(_UNCLOSED.format(number))
            taken.append(line)
            yield line

    try:
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True):
            if len(taken) > 1:
                unpadded = (_PADDING.sub('"', line) for line in taken)
                list(csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True))
            yield Row(number, cells)
            number += len(taken)
            taken.clear()
    except csv.Error:
        raise Refused(_UNCLOSED.format(number)) from None
