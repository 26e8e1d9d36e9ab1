"""What a file of either format is read as."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from notifier.errors import NotifierError


class Refused(NotifierError):
    """The file cannot be imported as it is. The message says why, and what to do."""


class Row(NamedTuple):
    line: int
    """Where it starts, counting from 1."""
    cells: list[str]


class Dated(str):
    """A cell that a workbook holds as a date or a time."""


@dataclass
class Table:
    header: Row
    rows: Iterator[Row]
    """Those below the header."""
    notes: list[str] = field(default_factory=list)
