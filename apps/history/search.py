"""Look-ups for support, each through one index and with a bound. Run them under `sql.batch`, which keeps it so."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Model

from apps.history.filters import Filters
from apps.history.models import Notification
from notifier import sql

TO_EMAIL = "lower(overrides #>> '{to,email}')"
TO_PHONE = "overrides #>> '{to,sms}'"
_LAST_CHARACTER = chr(0x10FFFF)

_IN_RANGE = "id >= %(low)s AND id < %(high)s"
# Without OFFSET 0, Postgres may walk the whole primary key in the hope of early matches.
_OF_PEOPLE = f"""
    SELECT id FROM unnest(%(keys)s::text[]) AS wanted(key), LATERAL (
        SELECT id FROM notifier_history_notification
        WHERE user_id = wanted.key
          AND CASE WHEN {_IN_RANGE} THEN coalesce(version_id = ANY(%(versions)s::int[]), true) END
        OFFSET 0
    ) found ORDER BY id DESC LIMIT %(most)s
"""
_BY_VENDOR_ID = """
    (SELECT id, notification_id FROM notifier_history_delivery
     WHERE channel = 'sms' AND provider_id = %(id)s LIMIT %(most)s)
    UNION ALL
    (SELECT id, notification_id FROM notifier_history_delivery
     WHERE channel <> 'sms' AND hashtext(provider_id) = hashtext(%(id)s) AND provider_id = %(id)s LIMIT %(most)s)
"""


def _bounds(keys: Collection[str], filters: Filters, most: int) -> dict[str, object]:
    return {"keys": list(keys), "low": filters.low, "high": filters.high, "most": most}


def of_people(user_ids: Collection[str], filters: Filters, most: int) -> list[UUID]:
    """Their newest notifications."""
    rows = sql.run(_OF_PEOPLE, _bounds(user_ids, filters, most) | {"versions": filters.version_ids})
    return [id_ for (id_,) in rows]


def newest_with(model: type[Model], column: str, keys: Collection[str], filters: Filters, most: int) -> list[UUID]:
    """The newest rows that have one of these keys. The table needs an index on `column` and its id."""
    statement = f"""
        SELECT id FROM unnest(%(keys)s::text[]) AS wanted(key), LATERAL (
            SELECT id FROM {model._meta.db_table} WHERE {column} = wanted.key AND {_IN_RANGE}
            ORDER BY id DESC LIMIT %(most)s
        ) found ORDER BY id DESC LIMIT %(most)s
    """
    return [id_ for (id_,) in sql.run(statement, _bounds(keys, filters, most))] if keys else []


def given_to(emails: Collection[str], phones: Collection[str], filters: Filters, most: int) -> list[UUID]:
    """The newest notifications whose request named one of these addresses as `to`."""
    return [
        *newest_with(Notification, TO_EMAIL, emails, filters, most),
        *newest_with(Notification, TO_PHONE, phones, filters, most),
    ]


def by_event(model: type[Model], text: str, most: int, *, longer: bool) -> list[UUID]:
    """Rows with this event id; or those with a longer one, from the last in the alphabet, which tends to be newest."""
    match = {"event_id__gt": text, "event_id__lt": text + _LAST_CHARACTER} if longer else {"event_id": text}
    return list(model._default_manager.filter(**match).order_by("-event_id").values_list("pk", flat=True)[:most])


def by_vendor_id(provider_id: str, most: int) -> dict[UUID, UUID]:
    """Deliveries, each with its notification. One request to a vendor may carry many under one id."""
    return dict(sql.run(_BY_VENDOR_ID, {"id": provider_id, "most": most}))
