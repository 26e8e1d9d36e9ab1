"""Reads a whole file into batches that are ready to write, and a summary. It writes nothing."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from apps.campaigns.imports import delimited, workbooks
from apps.campaigns.imports.rows import Entry, Reader
from apps.campaigns.imports.tables import Refused, Row, Table
from apps.recipients import profiles
from notifier.errors import Invalid
from notifier.validation import storable

BATCH_ROWS = 1000
BATCH_CHARACTERS = 2**20
FIRST_ROWS = 5
_LOCAL_FORM = re.compile(
    r"\d{1,2}[./-]\d{1,2}[./-]\d{4}|\d{4}[./]\d\d?[./]\d\d?|\d\d?[ -][^\W\d]{3,9}[ -]\d{4}"  # Dates.
    r"|-?\d+(\s\d{3})*,\d+|-?\d{1,3}([,.\s]\d{3})+[.,]\d+"  # Numbers.
)
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class Fault(NamedTuple):
    line: int
    problem: str
    cells: list[str]


class Batch(NamedTuple):
    patches: str
    good: int
    faults: list[Fault]


@dataclass
class Summary:
    """Plain data, so that it can be kept as JSON."""

    columns: list[tuple[str, str | None]] = field(default_factory=list)
    """Each one's title, and its field unless it is an attribute."""
    first_rows: list[tuple[int, list[str]]] = field(default_factory=list)
    good: int = 0
    bad: int = 0
    people: int = 0
    new: int = 0
    notes: list[str] = field(default_factory=list)

    def in_words(self) -> str:
        people = f"{self.people:,} {'person' if self.people == 1 else 'people'}"
        bad = f", leaving out {self.bad:,} bad row{'' if self.bad == 1 else 's'}" if self.bad else ""
        return f"{people} ({self.new:,} new, {self.people - self.new:,} already known){bad}"


def check(file: IO[bytes], summary: Summary, *, encoding: str = "", sheet: str = "") -> Iterator[Batch]:
    """Fills in `summary` as it goes. It may raise Refused as late as the last line, so write nothing before it ends."""
    # SQLite keeps a database without a name in a temporary file, which holds the ids seen so far out of memory.
    with _open(file, encoding, sheet) as table, closing(sqlite3.connect("")) as seen:
        seen.execute("CREATE TABLE seen (user_id TEXT PRIMARY KEY, line INTEGER) WITHOUT ROWID")
        reader = Reader(table.header)
        summary.columns = [(column.title, column.field) for column in reader.columns]
        summary.notes = table.notes + _unnamed(reader, table.header)
        repeat = ""
        local_forms: dict[str, str] = {}
        for rows in _in_batches(table.rows):
            entries, faults = _read(reader, rows, summary)
            local_forms = _local_forms(entries) | local_forms
            fresh = []
            for line, entry in entries:
                if seen.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (entry.user_id, line)).rowcount:
                    fresh.append(entry.user_id)
                elif not repeat:
                    [(first,)] = seen.execute("SELECT line FROM seen WHERE user_id = ?", (entry.user_id,))
                    repeat = f"the first is line {line:,}, after line {first:,}"
            summary.good += len(entries)
            summary.bad += len(faults)
            summary.people += len(fresh)
            summary.new += profiles.count_new(fresh)
            yield Batch(profiles.as_patches((entry.user_id, entry) for _, entry in entries), len(entries), faults)
    summary.notes += (
        f"“{title}” has values such as {example}, which stay text. For an audience to compare them, write dates as "
        "2027-01-31 and numbers as 1234.5."
        for title, example in sorted(local_forms.items())
    )
    if repeat:
        summary.notes.append(
            f"Rows that repeat a user_id: {summary.good - summary.people:,} ({repeat}). "
            "Such rows make one person, and where they differ the later one wins."
        )
    if not summary.good + summary.bad:
        raise Refused("The file has no rows below its header.")


def _open(file: IO[bytes], encoding: str, sheet: str) -> AbstractContextManager[Table]:
    start = file.read(4)
    file.seek(0)
    if start == _OLE:
        raise Refused("This is an old .xls workbook, or one with a password. Save it as XLSX or CSV, without one.")
    return workbooks.read(file, sheet) if start == _ZIP else delimited.read(file, encoding)


def _unnamed(reader: Reader, header: Row) -> list[str]:
    positions = [str(n + 1) for n, cell in enumerate(header.cells[: reader.width]) if not cell.strip()]
    return [f"Columns without a name are left out: {', '.join(positions[:20])}."] if positions else []


def _local_forms(entries: list[tuple[int, Entry]]) -> dict[str, str]:
    """By attribute, its first date or number that is written as some country does."""
    return {
        title: f"{value} on line {line:,}"
        for line, entry in reversed(entries)
        for title, value in (entry.attributes or {}).items()
        if len(value) < 30 and _LOCAL_FORM.fullmatch(value)
    }


def _in_batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row.cells) + sum(map(len, row.cells))
        if len(batch) == BATCH_ROWS or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _read(reader: Reader, rows: list[Row], summary: Summary) -> tuple[list[tuple[int, Entry]], list[Fault]]:
    entries, faults = [], []
    for row in rows:
        if not any(cells := reader.cells(row)):
            continue
        try:
            entry = reader.entry(row, cells)
        except Invalid as error:
            kept = [cells[column.position] for column in reader.columns] + cells[reader.width :]
            faults.append(Fault(row.line, storable(str(error)), [storable(cell, len(cell)) for cell in kept]))
            continue
        entries.append((row.line, entry))
        if len(summary.first_rows) < FIRST_ROWS:
            shown = [
                getattr(entry, column.field) or "" if column.field else cells[column.position]
                for column in reader.columns
            ]
            summary.first_rows.append((row.line, [cell[:200] for cell in shown]))
    return entries, faults
