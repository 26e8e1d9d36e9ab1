"""Writes deliveries, their changes and their timelines, a batch to a statement."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from apps.history.ids import new_ids
from apps.history.models import Delivery
from apps.history.status import State, Status
from notifier import sql
from notifier.vocabulary import Channel, Platform, Priority


@dataclass
class NewDelivery:
    notification_id: str
    user_id: str
    version_id: int
    channel: Channel
    priority: Priority
    address: str
    platform: Platform | None
    locale: str
    timezone: str
    recipient_values: str
    status: Status
    reason: str
    rank: int
    detail: str
    step: int | None = None
    campaign_id: str | None = None
    id: str = ""


@dataclass(slots=True)
class Change:
    """News of a delivery. Its state is taken only if it ranks high enough; None leaves a field as it is."""

    id: str
    status: Status
    reason: str
    rank: int
    detail: str = ""
    provider: str | None = None
    provider_id: str | None = None
    sent_at: float | None = None

    def row(self) -> tuple[object, ...]:
        return self.status, self.reason, self.rank, self.detail, self.provider, self.provider_id, self.sent_at


@dataclass(slots=True)
class Progress(Change):
    """A change that a receipt brings. Of each time, the earliest stands."""

    delivered_at: float | None = None
    opened_at: float | None = None
    machine_opened_at: float | None = None
    clicked_at: float | None = None

    def row(self) -> tuple[object, ...]:
        return *Change.row(self), self.delivered_at, self.opened_at, self.machine_opened_at, self.clicked_at


@dataclass
class Line:
    """A new line in a timeline."""

    delivery_id: str
    kind: str
    detail: str
    provider: str | None = None
    reply: str = ""
    at: float | None = None
    id: str = ""
    """Given only to make sure that a line is written once."""


_INSERT = """
    INSERT INTO notifier_history_delivery (
        id, notification_id, user_id, version_id, channel, priority, address, platform, locale, timezone,
        recipient_values, status, reason, rank, detail, step, campaign_id)
    SELECT * FROM json_to_recordset(%(rows)s::json) AS new(
        id uuid, notification_id uuid, user_id text, version_id int, channel text, priority text, address text,
        platform text, locale text, timezone text, recipient_values text, status text, reason text, rank smallint,
        detail text, step smallint, campaign_id uuid)
"""
_UPDATE = """
    UPDATE notifier_history_delivery d SET (
        status, reason, rank, detail, provider, provider_id, sent_at, delivered_at, opened_at, machine_opened_at,
        clicked_at
    ) = (
        SELECT CASE WHEN c.rank >= d.rank THEN c.status ELSE d.status END,
               CASE WHEN c.rank >= d.rank THEN c.reason ELSE d.reason END,
               greatest(c.rank, d.rank),
               CASE WHEN c.rank >= d.rank THEN c.detail ELSE d.detail END,
               coalesce(c.provider, d.provider), coalesce(c.provider_id, d.provider_id),
               least(d.sent_at, to_timestamp(c.sent_at)), least(d.delivered_at, to_timestamp(c.delivered_at)),
               least(d.opened_at, to_timestamp(c.opened_at)),
               least(d.machine_opened_at, to_timestamp(c.machine_opened_at)),
               least(d.clicked_at, to_timestamp(c.clicked_at))
        FROM (
            SELECT row ->> 0 AS status, row ->> 1 AS reason, (row -> 2)::smallint AS rank, row ->> 3 AS detail,
                   row ->> 4 AS provider, row ->> 5 AS provider_id, (row ->> 6)::float8 AS sent_at,
                   (row ->> 7)::float8 AS delivered_at, (row ->> 8)::float8 AS opened_at,
                   (row ->> 9)::float8 AS machine_opened_at, (row ->> 10)::float8 AS clicked_at
            FROM (SELECT %(rows)s::jsonb -> d.id::text AS row OFFSET 0) own
        ) c)
    WHERE d.id = ANY(%(ids)s::uuid[])
"""
_READDRESS = """
    UPDATE notifier_history_delivery SET address = %(rows)s::jsonb ->> id::text WHERE id = ANY(%(ids)s::uuid[])
"""
_REOPEN = """
    UPDATE notifier_history_delivery
    SET status = 'queued', reason = 'retrying', rank = 0, detail = %(detail)s, provider_id = NULL, sent_at = NULL
    WHERE id = ANY(%(ids)s::uuid[])
"""
# A delivery that has been erased meanwhile gets no line.
_NOTE = """
    INSERT INTO notifier_history_event (id, delivery_id, kind, detail, provider, reply, at)
    SELECT id, delivery_id, kind, detail, provider, reply, coalesce(to_timestamp(at), clock_timestamp())
    FROM json_to_recordset(%(rows)s::json)
    AS line(id uuid, delivery_id uuid, kind text, detail text, provider text, reply text, at float8)
    WHERE delivery_id = ANY(ARRAY(SELECT id FROM notifier_history_delivery WHERE id = ANY(%(ids)s::uuid[])))
    ON CONFLICT DO NOTHING
"""


def _number(rows: Sequence[NewDelivery | Line]) -> None:
    for row, id_ in zip(rows, new_ids(len(rows)), strict=True):
        row.id = id_


def insert(deliveries: Sequence[NewDelivery]) -> None:
    """Store deliveries, and give each its id."""
    if deliveries:
        _number(deliveries)
        sql.run(_INSERT, {"rows": sql.as_json(deliveries)}, prepare=True)


def update(changes: Sequence[Change]) -> None:
    """Apply at most one change to each delivery."""
    if changes:
        sql.run(_UPDATE, sql.by_id({change.id: change.row() for change in changes}))


def reopen(ids: Sequence[str], detail: str) -> None:
    """The one way down in rank: these are known not to have been sent, and are to be tried again."""
    sql.run(_REOPEN, {"ids": sql.id_array(ids), "detail": detail})


def unfold(notification_ids: Sequence[UUID], channel: str, state: State, detail: str) -> None:
    """Say how deliveries ended that had been folded into a summary, and have been taken out of it."""
    folded = Delivery.objects.filter(notification__in=notification_ids, channel=channel, reason="capped")
    folded.update(detail=detail, **state._asdict())


def readdress(addresses: dict[str, str]) -> None:
    if addresses:
        sql.run(_READDRESS, sql.by_id(addresses))


def note(lines: Sequence[Line]) -> None:
    if lines:
        _number([line for line in lines if not line.id])
        sql.run(_NOTE, {"rows": sql.as_json(lines), "ids": sql.id_array(line.delivery_id for line in lines)})
