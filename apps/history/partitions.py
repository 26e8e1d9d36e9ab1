"""Deliveries and events are partitioned by day. Rows of a day that has no partition land in a default one."""

import logging
from datetime import UTC, datetime, time, timedelta
from uuid import UUID

from django.db import DatabaseError, transaction

from apps.history.ids import first_id_at
from apps.history.models import Delivery, Event
from notifier import sql

logger = logging.getLogger(__name__)

TABLES = (Delivery._meta.db_table, Event._meta.db_table)
DAYS_AHEAD = 7


def create_ahead(now: datetime) -> None:
    today = datetime.combine(now.astimezone(UTC), time.min, UTC)
    for table in TABLES:
        for days in range(DAYS_AHEAD + 1):
            try:
                _create(table, today + timedelta(days))
            except DatabaseError as error:
                logger.warning("A partition of %s is left for the next round: %s", table, error)


def ending_by(table: str, moment: datetime) -> list[tuple[str, UUID, UUID]]:
    """The partitions whose days are over by then, oldest first, each with its bounds."""
    found = sql.run(
        "SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = %(table)s::regclass", {"table": table}
    )
    endings = sorted(name[-8:] for (name,) in found if name[-8:].isdecimal())
    days = (datetime.strptime(ending, "%Y%m%d").replace(tzinfo=UTC) for ending in endings)
    return [_of(table, day) for day in days if day + timedelta(1) <= moment]


def _of(table: str, day: datetime) -> tuple[str, UUID, UUID]:
    return f"{table}_{day:%Y%m%d}", first_id_at(day), first_id_at(day + timedelta(1))


@transaction.atomic
def _create(table: str, day: datetime) -> None:
    name, low, high = _of(table, day)
    [(ours,)] = sql.run("SELECT pg_try_advisory_xact_lock(hashtext(%(name)s))", {"name": name})
    [(settled,)] = sql.run(
        f"""SELECT to_regclass('{name}') IS NOT NULL
                OR EXISTS (SELECT FROM {table}_default WHERE id >= '{low}' AND id < '{high}')"""
    )
    if ours and not settled:
        # Senders queue behind a waiting lock, so it must not wait long.
        sql.run("SET LOCAL lock_timeout = '25ms'")
        sql.run(f"CREATE TABLE {name} (LIKE {table} INCLUDING DEFAULTS)")
        sql.run(f"ALTER TABLE {table} ATTACH PARTITION {name} FOR VALUES FROM ('{low}') TO ('{high}')")
