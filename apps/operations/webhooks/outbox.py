"""Each endpoint's waiting calls. Whoever changes them first locks the endpoint, and only then the waiting room."""

import random
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from apps.delivery import lanes
from apps.history.ids import new_ids
from apps.operations.webhooks.models import WebhookEndpoint, WebhookFailure
from apps.operations.webhooks.payloads import Event
from notifier import sql

WAITS = (5, 30, 120, 600, 1800, 3600, 7200)
"""Seconds after each failed attempt. The last repeats."""
KEPT_FOR = timedelta(hours=24)
FAILURES_KEPT = 50
# Later than every time-ordered id, so that nothing takes an endpoint's row for old, unfinished history.
_LAST_ID = 2**128 - 1

_ADD = """
    INSERT INTO notifier_operations_webhookcall (endpoint_id, serial, webhook_id, event, user_id, body)
    SELECT %(endpoint)s, %(serial)s + n, (call ->> 0)::uuid, call ->> 1, call ->> 2, call ->> 3
    FROM jsonb_array_elements(%(calls)s::jsonb) WITH ORDINALITY AS new(call, n)
"""
# A round that is under way looks for more calls as it ends. `tries` means that the endpoint is being left to rest.
_MAKE_DUE = """
    INSERT INTO notifier_delivery_waiting AS w (id, track, due_at) VALUES (%(id)s, %(track)s, clock_timestamp())
    ON CONFLICT (id) DO UPDATE SET due_at = least(w.due_at, excluded.due_at), tries = 0
    WHERE w.lease IS NULL AND (w.tries = 0 OR %(even_if_resting)s)
"""
_PUT_OFF = """
    UPDATE notifier_operations_webhookcall
    SET attempts = attempts + 1,
        due_at = clock_timestamp() + make_interval(secs => (%(waits)s::jsonb ->> id::text)::float8)
    WHERE id = ANY(%(ids)s::bigint[])
"""
_NEXT_DUE = """
    SELECT greatest(0, date_part('epoch', due_at - clock_timestamp())) FROM notifier_operations_webhookcall
    WHERE endpoint_id = %(endpoint)s ORDER BY due_at LIMIT 1
"""


class Call(NamedTuple):
    id: int
    webhook_id: UUID
    event: str
    body: str
    attempts: int


def waiting_id(endpoint_id: int) -> str:
    return str(UUID(int=_LAST_ID - endpoint_id))


def endpoint_id(waiting_id: str) -> int:
    return _LAST_ID - UUID(waiting_id).int


def lock(endpoint_id: int) -> WebhookEndpoint | None:
    return WebhookEndpoint.objects.select_for_update().filter(pk=endpoint_id).first()


def add(endpoint: WebhookEndpoint, events: Sequence[Event]) -> None:
    calls = [(id_, *event) for id_, event in zip(new_ids(len(events)), events, strict=True)]
    sql.run(_ADD, {"endpoint": endpoint.pk, "serial": endpoint.serial, "calls": sql.as_json(calls)})
    endpoint.serial += len(events)
    endpoint.save(update_fields=["serial"])
    _give_up(endpoint, endpoint.serial - endpoint.backlog_limit, "the backlog was full")
    _make_due(endpoint, even_if_resting=False)


def expire(endpoint: WebhookEndpoint) -> None:
    young = endpoint.calls.filter(created_at__gt=Now() - KEPT_FOR).order_by("serial").values_list("serial", flat=True)
    _give_up(endpoint, (young.first() or endpoint.serial + 1) - 1, "a day had passed")


def due(endpoint: WebhookEndpoint, most: int) -> list[Call]:
    oldest_first = endpoint.calls.filter(due_at__lte=Now()).order_by("due_at", "serial")
    return list(map(Call._make, oldest_first.values_list(*Call._fields)[:most]))


def record(endpoint: WebhookEndpoint, outcomes: Mapping[Call, str | None]) -> None:
    """Each outcome is a failure's sentence, or None."""
    failed = {call: detail for call, detail in outcomes.items() if detail}
    if taken := [call.id for call in outcomes if call not in failed]:
        endpoint.calls.filter(pk__in=taken).delete()
        endpoint.succeeded_at, endpoint.failing_since = timezone.now(), None
    elif failed:
        endpoint.failing_since = endpoint.failing_since or timezone.now()
    endpoint.save(update_fields=["succeeded_at", "failing_since"])
    if failed:
        waits = {str(call.id): wait_after(call.attempts + 1) for call in failed}
        sql.run(_PUT_OFF, {"ids": [call.id for call in failed], "waits": sql.as_json(waits)})
        lines = [WebhookFailure(event=c.event, attempt=c.attempts + 1, detail=detail) for c, detail in failed.items()]
        _note(endpoint, lines[-FAILURES_KEPT:])


def wait_after(attempts: int) -> float:
    return WAITS[min(attempts, len(WAITS)) - 1] * random.uniform(0.8, 1.2)


def seconds_to_next(endpoint: WebhookEndpoint) -> float | None:
    """None if it has no calls."""
    return next((seconds for (seconds,) in sql.run(_NEXT_DUE, {"endpoint": endpoint.pk})), None)


@transaction.atomic
def retry_now(endpoint_id: int) -> None:
    if (endpoint := lock(endpoint_id)) and endpoint.calls.exists():
        endpoint.calls.filter(due_at__gt=Now()).update(due_at=Now())
        _make_due(endpoint, even_if_resting=True)


def _make_due(endpoint: WebhookEndpoint, *, even_if_resting: bool) -> None:
    sql.run(_MAKE_DUE, {"id": waiting_id(endpoint.pk), "track": lanes.CALLS, "even_if_resting": even_if_resting})


def _give_up(endpoint: WebhookEndpoint, last_serial: int, why: str) -> None:
    if count := endpoint.calls.filter(serial__lte=last_serial).delete()[0]:
        endpoint.given_up += count
        endpoint.save(update_fields=["given_up"])
        _note(endpoint, [WebhookFailure(detail=f"Gave up on {count:,} event{'s' * (count > 1)}, since {why}.")])


def _note(endpoint: WebhookEndpoint, lines: Sequence[WebhookFailure]) -> None:
    for line in lines:
        line.endpoint = endpoint
    WebhookFailure.objects.bulk_create(lines)
    endpoint.failures.filter(
        pk__in=list(endpoint.failures.order_by("-pk").values_list("pk", flat=True)[FAILURES_KEPT:])
    ).delete()
