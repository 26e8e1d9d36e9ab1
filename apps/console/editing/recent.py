"""Finds what a template was lately sent with, reading a bounded part of history however large that is."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import orjson
from django.db.models import Q
from django.utils import timezone

from apps.catalog.checks import Sample, as_digest
from apps.catalog.models import Template
from apps.history import tallies
from apps.history.ids import first_id_at
from notifier import sql

DAYS = 30
HOURS = 5
"""So many of the latest hours in which it was sent are searched, and as many of those where it is easiest to find."""
READ_PER_HOUR = 25_000
TAKEN_PER_HOUR = 25
MAX_PARAMS_BYTES = 300_000

# Deliveries are searched, and not notifications, since a scheduled one has an id from long before its hour.
_IN_AN_HOUR = """
    SELECT n.params, r.name, r.attributes
    FROM (
        SELECT notification_id FROM (
            SELECT notification_id, version_id FROM notifier_history_delivery
            WHERE id >= %(start)s AND id < %(end)s ORDER BY id DESC LIMIT %(read)s
        ) latest WHERE version_id = ANY(%(versions)s::int[]) GROUP BY 1 ORDER BY 1 DESC LIMIT %(taken)s
    ) own
    JOIN LATERAL (SELECT params, user_id FROM notifier_history_notification WHERE id = own.notification_id OFFSET 0) n
        ON octet_length(n.params) <= %(bytes)s
    LEFT JOIN LATERAL (SELECT * FROM notifier_recipients_recipient WHERE user_id = n.user_id OFFSET 0) r ON true
"""


def samples(template: Template) -> Iterator[Sample]:
    """Real values, which editors must never be shown. Requests that the live version would refuse are left out."""
    assert template.live is not None
    spec, versions = template.live.spec, list(template.published.values_list("id", flat=True))
    bounds = {"versions": versions, "read": READ_PER_HOUR, "taken": TAKEN_PER_HOUR, "bytes": MAX_PARAMS_BYTES}
    for hour in _hours(versions):
        span = {"start": first_id_at(hour), "end": first_id_at(hour + timedelta(hours=1))}
        # With stale statistics the planner might otherwise read and sort the whole hour.
        with sql.batch():
            rows = sql.run(_IN_AN_HOUR, bounds | span)
        for stored, name, attributes in rows:
            if (params := _as_declared(orjson.loads(stored), spec)) is not None:
                yield Sample(
                    params, {"id": "u_1", "name": name or None, "attributes": orjson.loads(attributes or "{}")}
                )


def _hours(versions: list[int]) -> list[datetime]:
    own = tallies.count(Q(version_id__in=versions, hour__gte=timezone.now() - timedelta(days=DAYS)), "hour")
    hours = sorted((hour for (hour,) in own), reverse=True)
    older = hours[HOURS:]
    if len(older) > HOURS:
        everyone = tallies.count(Q(hour__in=older), "hour")
        older.sort(key=lambda hour: everyone.get((hour,), own[hour,]).deliveries / own[hour,].deliveries)
    return hours[:HOURS] + older[:HOURS]


def _as_declared(given: dict[str, Any], spec: dict[str, Any]) -> dict[str, Any] | None:
    """Secrets are never kept, so their examples stand in."""
    declared = spec["params"]
    if any(param["required"] and name not in given for name, param in declared.items()):
        return None
    params = {
        name: param["example"] if param["secret"] else given[name] for name, param in declared.items() if name in given
    }
    if "digest" not in spec:
        return params
    return params | {"digest": given["digest"]} if "digest" in given else as_digest(params, 1)
