"""Puts new items in inboxes."""

from collections.abc import Sequence
from dataclasses import dataclass

from apps.inbox import hints
from notifier import sql


@dataclass
class NewItem:
    id: str
    user_id: str
    title: str
    body: str
    url: str
    data: dict[str, str]


# A new inbox counts on from the clock, so that an open socket's position is not ahead of one erased and begun again.
_FILE = """
    WITH new AS (
        SELECT *, row_number() OVER (PARTITION BY user_id ORDER BY id DESC) - 1 AS later
        FROM json_to_recordset(%(rows)s::json) AS item(
            id uuid, user_id text COLLATE "C", title text, body text, url text, data jsonb)
    ), inbox AS (
        INSERT INTO notifier_inbox_inbox AS known (user_id, newest, unread)
        SELECT user_id, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint + count(*), count(*)
        FROM new GROUP BY user_id ORDER BY user_id
        ON CONFLICT (user_id)
        DO UPDATE SET newest = known.newest + excluded.unread, unread = known.unread + excluded.unread
        RETURNING user_id, newest
    )
    INSERT INTO notifier_inbox_item (id, user_id, position, title, body, url, data, size, created_at)
    SELECT id, user_id, ((SELECT jsonb_object_agg(user_id, newest) FROM inbox) -> user_id)::bigint - later,
           title, body, url, data, octet_length(title || body || url || data::text), clock_timestamp()
    FROM new
"""


def file(items: Sequence[NewItem]) -> None:
    if items:
        sql.run(_FILE, {"rows": sql.as_json(items)}, prepare=True)
        hints.send({item.user_id for item in items})
