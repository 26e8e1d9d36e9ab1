"""Marks items seen, read, unread or archived."""

from collections.abc import Callable
from typing import Annotated, NamedTuple, Self
from uuid import UUID

from pydantic import Field, model_validator

from apps.inbox import hints
from apps.inbox.models import Item
from notifier import sql
from notifier.validation import Input

CHUNK = 1000
"""Items to a transaction. A worker with a new item for this person waits for one of these, and its batch with it."""


class Selection(Input):
    ids: Annotated[list[UUID], Field(max_length=CHUNK)] | None = None
    up_to: UUID | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.ids is None) == (self.up_to is None):
            raise ValueError("Give either `ids` or `up_to`.")
        return self


class Mark(NamedTuple):
    lacking: str
    change: str


MARKS = {
    "seen": Mark("seen_at IS NULL", "seen_at = now()"),
    "read": Mark("read_at IS NULL", "read_at = now(), seen_at = coalesce(seen_at, now())"),
    "unread": Mark("read_at IS NOT NULL", "read_at = NULL"),
    "archive": Mark("archived_at IS NULL", "archived_at = now()"),
}

_LOCK = "SELECT unread FROM notifier_inbox_inbox WHERE user_id = %(user_id)s FOR NO KEY UPDATE"
# The concatenation keeps the planner on the primary key.
_BY_IDS = "id = ANY(%(ids)s::uuid[]) AND user_id || '' = %(user_id)s"
_UP_TO = "user_id = %(user_id)s AND archived_at IS NULL AND position <= %(through)s"
_MARK = """
    WITH before AS (
        SELECT id, seen_at IS NULL AS unseen, read_at IS NULL AND archived_at IS NULL AS counted
        FROM notifier_inbox_item WHERE {chosen} AND {lacking} ORDER BY position DESC LIMIT %(chunk)s
    ), after AS (
        UPDATE notifier_inbox_item SET {change} WHERE id = ANY(ARRAY(SELECT id FROM before))
        RETURNING position, read_at IS NULL AND archived_at IS NULL AS counted
    )
    UPDATE notifier_inbox_inbox
    SET changes = changes + 1,
        unread = unread + (SELECT count(*) FROM after WHERE counted) - (SELECT count(*) FROM before WHERE counted)
    WHERE user_id = %(user_id)s AND EXISTS (SELECT FROM before)
    RETURNING unread, (SELECT count(*) FROM after), (SELECT min(position) FROM after),
              ARRAY(SELECT id::text FROM before WHERE unseen AND %(sees)s)
"""


def mark(user_id: str, name: str, selection: Selection, on_seen: Callable[[list[str]], None]) -> int:
    """Returns the unread count. `on_seen` gets the ids of items seen for the first time, in their transaction."""
    statement = _MARK.format(chosen=_UP_TO if selection.up_to else _BY_IDS, **MARKS[name]._asdict())
    params: dict[str, object] = {"user_id": user_id, "chunk": CHUNK, "sees": name in ("seen", "read")}
    if selection.up_to:
        last = Item.objects.filter(pk=selection.up_to, user_id=user_id).values_list("position", flat=True)
        params["through"] = last.first() or 0
    else:
        params["ids"] = sql.id_array(map(str, selection.ids or ()))
    while True:
        with sql.batch():
            locked = sql.run(_LOCK, params)
            if not locked or not (changed := sql.run(statement, params)):
                return int(locked[0][0]) if locked else 0
            ((unread, count, lowest, seen),) = changed
            on_seen(seen)
            hints.send([user_id])
        if count < CHUNK:
            return int(unread)
        params["through"] = lowest - 1
