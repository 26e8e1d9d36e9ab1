"""Reads inboxes. Items and the count that goes with them come from one statement, and so from one snapshot."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from notifier import sql

PAGE_ITEMS = 50
PAGE_BYTES = 32 * 1024
"""A socket's page ends with the item that passes this."""

_FIELDS = ("id", "title", "body", "url", "data", "created_at", "seen_at", "read_at")
_COLUMNS = "id::text, title, body, url, data::json, created_at, seen_at, read_at"

_LIST = f"""
    SELECT unread, item.* FROM notifier_inbox_inbox LEFT JOIN (
        SELECT position, {_COLUMNS} FROM notifier_inbox_item
        WHERE user_id = %(user_id)s AND archived_at IS {{archived}} AND position < %(cursor)s
        ORDER BY position DESC LIMIT %(limit)s
    ) item ON true
    WHERE user_id = %(user_id)s ORDER BY position DESC
"""
# Items are removed oldest first, so all that remain come after an id that is gone.
_NEWS = f"""
    SELECT number, coalesce(newest, 0), coalesce(changes, 0), coalesce(unread, 0), item.*
    FROM json_to_recordset(%(places)s::json) AS place(number int, user_id text COLLATE "C", after uuid, position bigint)
    LEFT JOIN LATERAL (SELECT * FROM notifier_inbox_inbox WHERE user_id = place.user_id LIMIT 1) inbox ON true
    LEFT JOIN LATERAL (
        SELECT position, followed, {_COLUMNS} FROM (
            SELECT *, sum(size) OVER ahead - size AS bytes, lead(true, 1, false) OVER ahead AS followed
            FROM notifier_inbox_item
            WHERE user_id = place.user_id AND archived_at IS NULL AND position > coalesce(
                place.position,
                (SELECT position FROM notifier_inbox_item WHERE id = place.after AND user_id || '' = place.user_id),
                0)
            WINDOW ahead AS (ORDER BY position ROWS UNBOUNDED PRECEDING)
            ORDER BY position LIMIT %(items)s
        ) page WHERE bytes < %(bytes)s
    ) item ON true
    ORDER BY number, item.position
"""
_STAMPS = """
    SELECT user_id, newest, changes FROM json_array_elements_text(%(user_ids)s::json) AS wanted,
    LATERAL (SELECT * FROM notifier_inbox_inbox WHERE user_id = wanted COLLATE "C" LIMIT 1) inbox
"""


class Stamp(NamedTuple):
    """Differs whenever anything in an inbox does."""

    newest: int = 0
    changes: int = 0


class Place(NamedTuple):
    """How far a client has got: a position or, until that is known, the id that it named."""

    user_id: str
    after: UUID | None
    position: int | None = None


@dataclass
class News:
    stamp: Stamp
    unread: int
    position: int
    """Where the next page starts."""
    more: bool = False
    items: list[dict[str, Any]] = field(default_factory=list)


def listing(user_id: str, cursor: int | None, limit: int, archived: bool) -> dict[str, Any]:
    params = {"user_id": user_id, "cursor": cursor or 2**63 - 1, "limit": limit + 1}
    rows = sql.run(_LIST.format(archived="NOT NULL" if archived else "NULL"), params)
    return {
        "results": [_item(columns) for _, position, *columns in rows[:limit] if position],
        "next": str(rows[limit - 1][1]) if len(rows) > limit else None,
        "unread": rows[0][0] if rows else 0,
    }


def news(places: Sequence[Place]) -> list[News]:
    """For each place, the next page of items that are not archived, oldest first."""
    numbered = [{"number": number, **place._asdict()} for number, place in enumerate(places)]
    params = {"places": sql.as_json(numbered), "items": PAGE_ITEMS, "bytes": PAGE_BYTES}
    found: list[News] = []
    for number, newest, changes, unread, position, followed, *columns in sql.run(_NEWS, params):
        if number == len(found):
            found.append(News(Stamp(newest, changes), unread, newest))
        if position:
            page = found[number]
            page.items.append(_item(columns))
            page.more, page.position = followed, position if followed else newest
    return found


def stamps(user_ids: Collection[str]) -> dict[str, Stamp]:
    rows = sql.run(_STAMPS, {"user_ids": sql.as_json(user_ids)})
    return {user_id: Stamp(newest, changes) for user_id, newest, changes in rows}


def _item(columns: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(_FIELDS, columns, strict=True))
