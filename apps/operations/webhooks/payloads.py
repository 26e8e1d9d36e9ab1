"""Words what the triggers noted as events. One about something that has since been erased is left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from apps.catalog import versions
from apps.operations.webhooks.models import CONSENT, WebhookParcel
from apps.recipients.models import ConsentChange, Recipient
from notifier import sql

_DELIVERIES = """
    SELECT d.id::text, d.version_id, d.notification_id::text, d.user_id, n.event_id, d.campaign_id::text, d.channel
    FROM notifier_history_delivery d,
         LATERAL (SELECT event_id FROM notifier_history_notification WHERE id = d.notification_id OFFSET 0) n
    WHERE d.id = ANY(%(ids)s::uuid[])
"""


class Event(NamedTuple):
    type: str
    user_id: str | None
    body: str


def events_in(parcels: Sequence[WebhookParcel]) -> list[Event]:
    noted: dict[str, list[tuple[datetime, Any]]] = defaultdict(list)
    for parcel in parcels:
        noted[parcel.kind] += [(parcel.at, change) for change in orjson.loads(parcel.changes)]
    return [*_of_deliveries(noted["delivery"]), *_of_consent([id_ for _, id_ in noted["consent"]])]


def _event(type_: str, at: datetime, **data: Any) -> Event:
    body = orjson.dumps({"type": type_, "timestamp": at, "data": data}, option=orjson.OPT_UTC_Z)
    return Event(type_, data["user_id"], body.decode())


def _of_deliveries(noted: Sequence[tuple[datetime, list[str]]]) -> Iterator[Event]:
    found = {row[0]: row[1:] for row in sql.run(_DELIVERIES, {"ids": sql.id_array(change[0] for _, change in noted)})}
    templates = versions.load(row[0] for row in found.values())
    for at, (id_, status, reason) in noted:
        if id_ in found:
            version_id, notification_id, user_id, event_id, campaign_id, channel = found[id_]
            yield _event(
                f"delivery.{status}",
                at,
                notification_id=notification_id,
                delivery_id=id_,
                user_id=user_id,
                event_id=event_id,
                campaign_id=campaign_id,
                template_id=templates[version_id].key,
                channel=channel,
                status=status,
                reason=reason or None,
            )


def _of_consent(ids: Sequence[int]) -> Iterator[Event]:
    """A change to an address, such as a STOP, is told once for each person who has that address."""
    changes = ConsentChange.objects.filter(pk__in=ids).order_by("pk")
    keys = {change.address_key for change in changes if change.address_key}
    owners: dict[str | None, list[str | None]] = defaultdict(list)
    for field in ("email_key", "phone"):
        having = Recipient.objects.filter(**{f"{field}__in": keys}).exclude(**{field: ""})
        for key, user_id in having.values_list(field, "pk"):
            owners[key].append(user_id)
    for change in changes:
        told = {"setting": change.setting, "from": change.before, "to": change.after, "source": change.source}
        for owner in owners.get(change.address_key, [change.user_id]):
            yield _event(CONSENT, change.created_at, user_id=owner, address=change.address_key, **told)
