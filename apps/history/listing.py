"""Lists the newest deliveries that pass some filters. Tallies say where they are, so rare ones cost no more."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Q

from apps.history import tallies
from apps.history.filters import Filters
from apps.history.ids import first_id_at, time_of
from apps.history.models import Delivery, Tally
from notifier import sql

_HOUR = timedelta(hours=1)
_KIND = ("version_id", "campaign_id", "channel", "status")

# Under CASE, which the planner does not take for several rare conditions. It would then rather sort than stop early.
_IN_CELL = """
    d.id >= %(low)s AND d.id < %(high)s AND d.id >= cell.low AND d.id < cell.high
    AND CASE WHEN d.version_id = cell.version_id AND d.channel = cell.channel AND d.status = cell.status
             THEN d.campaign_id IS NOT DISTINCT FROM cell.campaign_id END
"""
# Deliveries that only wait for their turn are not in the index of kinds. They are among their hour's newest.
_NEWEST = f"""
    SELECT found.id FROM json_to_recordset(%(cells)s::json) AS cell(
        version_id int, campaign_id uuid, channel text, status text, indexed bool, low uuid, high uuid, most int),
    LATERAL (
        (SELECT id FROM notifier_history_delivery d
         WHERE cell.indexed AND (d.status <> 'queued' OR d.reason <> '') AND {_IN_CELL}
           AND notifier_kind(d.version_id, d.campaign_id, d.channel, d.status)
             = notifier_kind(cell.version_id, cell.campaign_id, cell.channel, cell.status)
         ORDER BY id DESC LIMIT cell.most)
        UNION ALL
        (SELECT id FROM notifier_history_delivery d WHERE NOT cell.indexed AND d.reason = '' AND {_IN_CELL}
         ORDER BY id DESC LIMIT cell.most)
    ) found
    ORDER BY id DESC LIMIT %(most)s
"""


def newest(filters: Filters, size: int) -> tuple[list[UUID], UUID | None]:
    """At most so many ids, and the `high` of the next page if there may be one."""
    kept = Delivery.objects.filter(pk__gte=filters.low, pk__lt=filters.high).values_list("pk", flat=True)
    ids: list[UUID] = []
    rest = None
    with sql.batch():
        if not filters.lookups:
            ids = list(kept.order_by("-pk")[: size + 1])
        elif oldest := kept.order_by("pk").first():  # Tallies outlast the deliveries that they count.
            hours, rest = _hours(filters, _hour_of(oldest), size + 1)
            ids = _newest_in(hours, filters, size + 1) if hours else []
    return ids[:size], ids[size - 1] if len(ids) > size else rest


def _hour_of(id_: UUID) -> datetime:
    return time_of(id_).replace(minute=0, second=0, microsecond=0)


def _hours(filters: Filters, first: datetime, wanted: int) -> tuple[list[datetime], UUID | None]:
    """The newest hours that hold enough matches, and where older ones end if there may be any."""
    last = _hour_of(filters.high)
    tallied = Tally.objects.filter(hour__range=(first, last), deliveries__gt=0, **filters.lookups)
    recent = list(tallied.order_by("-hour").values_list("hour", flat=True).distinct()[: wanted + 1])
    floor = recent[-1] if len(recent) > wanted else first
    hours = []
    counts = tallies.count(Q(hour__range=(floor, last), **filters.lookups), "hour")
    for (hour,), count in sorted(counts.items(), reverse=True):
        hours.append(hour)
        # The last hour's matches may all be on earlier pages.
        wanted -= count.deliveries if hour < last else 0
        if wanted <= 0:
            floor = hour
            break
    return hours, first_id_at(floor) if floor > first else None


def _newest_in(hours: list[datetime], filters: Filters, most: int) -> list[UUID]:
    counts: dict[tuple[object, ...], int] = {}
    for (*kind, reason, hour), count in tallies.count(
        Q(hour__in=hours, **filters.lookups), *_KIND, "reason", "hour"
    ).items():
        key = (*kind, kind[-1] != "queued" or reason != "", first_id_at(hour), first_id_at(hour + _HOUR))
        counts[key] = min(counts.get(key, 0) + count.deliveries, most)
    names = (*_KIND, "indexed", "low", "high", "most")
    cells = [dict(zip(names, (*key, count), strict=True)) for key, count in counts.items() if count > 0]
    low, high = max(filters.low, first_id_at(hours[-1])), min(filters.high, first_id_at(hours[0] + _HOUR))
    return [id_ for (id_,) in sql.run(_NEWEST, {"cells": sql.as_json(cells), "low": low, "high": high, "most": most})]
