"""Finds the header, and what each of its columns stands for."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from apps.campaigns.imports.tables import Refused, Row
from notifier.validation import storable

HEADER_WITHIN = 50
MAX_COLUMNS = 500
MAX_NAME_LENGTH = 255
NO_HEADER = (
    f"None of the first {HEADER_WITHIN} rows is a header with a user_id column. "
    "Give that name to the column that holds your own id for each person."
)
REPORT_COLUMNS = ("Import line", "Import problem")
"""Added to bad rows when they are downloaded, and left out when those come back mended."""

_FIELDS = {
    "userid": "user_id",
    "name": "name",
    "email": "email",
    "emailaddress": "email",
    "phone": "phone",
    "phonenumber": "phone",
    "locale": "locale",
    "timezone": "timezone",
}
_SPELLING = re.compile(r"[\W_]+")


class Column(NamedTuple):
    position: int
    title: str
    field: str | None
    """None for an attribute, which has the title as its name."""


def field_of(title: str) -> str | None:
    return _FIELDS.get(_SPELLING.sub("", title).lower())


def likeness(row: Row) -> int:
    """How much it looks like the header. A title above it may also mention the user id, but names fewer fields."""
    fields = {field_of(cell) for cell in row.cells} - {None}
    return len(fields) if "user_id" in fields else 0


def find_header(rows: Iterable[Row]) -> Row | None:
    return max(filter(likeness, rows), key=likeness, default=None)


def columns_of(header: Row) -> list[Column]:
    found: dict[str, Column] = {}
    for position, cell in enumerate(header.cells):
        title = " ".join(cell.split())
        if not title or title in REPORT_COLUMNS:
            continue
        if title != storable(title, MAX_NAME_LENGTH):
            raise Refused(
                f"Line {header.line}: the name of column {position + 1} has a NUL character, "
                f"or more than {MAX_NAME_LENGTH} characters."
            )
        column = Column(position, title, field_of(title))
        first = found.setdefault(column.field or title.casefold(), column)
        if first is not column:
            raise Refused(
                f"Line {header.line}: the header repeats a name, as “{first.title}” in column {first.position + 1} "
                f"and “{title}” in column {position + 1}. Rename or remove one."
            )
    if len(found) > MAX_COLUMNS:
        raise Refused(f"The header has {len(found):,} columns; the limit is {MAX_COLUMNS}.")
    return list(found.values())
