"""Removes items, for retention and erasure. Each inbox loses its oldest first, which sockets rely on to resume."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from uuid import UUID

from django.db import transaction

from apps.history.ids import first_id_at
from apps.inbox import hints
from notifier import sql

CHUNK = 1000
"""Items to a transaction."""

# An id is made before its item, so the ids before a time take in all the items before it.
_OLD = """
    SELECT id, user_id, position FROM notifier_inbox_item
    WHERE id > %(floor)s AND id < %(ceiling)s AND created_at < %(moment)s ORDER BY id LIMIT %(chunk)s
"""
_LOCK = """
    SELECT FROM notifier_inbox_inbox WHERE user_id = ANY(%(user_ids)s::text[]) ORDER BY user_id FOR UPDATE
"""
_OLDEST = """(
    SELECT id, position FROM notifier_inbox_item
    WHERE user_id = through.key COLLATE "C" AND position <= through.value::bigint AND archived_at IS {}
    ORDER BY position LIMIT %(chunk)s
)"""
_REMOVE = f"""
    WITH gone AS (
        DELETE FROM notifier_inbox_item WHERE id = ANY(ARRAY(
            SELECT id FROM json_each_text(%(through)s::json) AS through, LATERAL (
                {_OLDEST.format("NULL")} UNION ALL {_OLDEST.format("NOT NULL")} ORDER BY position
            ) oldest LIMIT %(chunk)s))
        RETURNING user_id, read_at IS NULL AND archived_at IS NULL AS counted
    ), lost AS (
        SELECT user_id, count(*) AS items, count(*) FILTER (WHERE counted) AS unread FROM gone GROUP BY user_id
    )
    UPDATE notifier_inbox_inbox inbox SET unread = inbox.unread - lost.unread, changes = changes + 1
    FROM lost WHERE inbox.user_id = lost.user_id RETURNING inbox.user_id, items
"""
_DROP_EMPTY = """
    DELETE FROM notifier_inbox_inbox inbox WHERE user_id = ANY(%(user_ids)s::text[])
    AND NOT EXISTS (SELECT FROM notifier_inbox_item WHERE user_id = inbox.user_id AND archived_at IS NULL)
    AND NOT EXISTS (SELECT FROM notifier_inbox_item WHERE user_id = inbox.user_id AND archived_at IS NOT NULL)
"""


def of_users(user_ids: Sequence[str]) -> int:
    """Remove all that inboxes hold of these people. Returns the number of items."""
    parts = (user_ids[start : start + CHUNK] for start in range(0, len(user_ids), CHUNK))
    return sum(count for part in parts for count in _remove(dict.fromkeys(part, 2**63 - 1)))


def older_than(moment: datetime) -> Iterator[int]:
    """Remove items that arrived before then. Yields the number after each transaction, so that a caller can stop."""
    params = {"floor": UUID(int=0), "ceiling": first_id_at(moment), "moment": moment, "chunk": CHUNK}
    while old := sql.run(_OLD, params):
        yield from _remove({user_id: position for _, user_id, position in sorted(old, key=lambda row: row[2])})
        params["floor"] = old[-1][0]


def _remove(through: Mapping[str, int]) -> Iterator[int]:
    params = {"user_ids": list(through), "through": sql.as_json(through), "chunk": CHUNK}
    count = CHUNK
    while count == CHUNK:
        with transaction.atomic():
            sql.run(_LOCK, params)
            if lost := dict(sql.run(_REMOVE, params)):
                hints.send(lost)
            sql.run(_DROP_EMPTY, params)
        count = sum(lost.values())
        yield count
