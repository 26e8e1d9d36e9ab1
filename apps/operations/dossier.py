"""All that is held about one person, as one JSON object that is written a page at a time."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import orjson
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.catalog import versions
from apps.history.ids import time_of
from apps.history.models import Attachment, Delivery, DigestItem, Event, Notification
from apps.inbox.models import Item
from apps.intake.models import Refusal
from apps.operations.erasure.records import refusals_at
from apps.recipients import audit, blocks, devices, erased, preferences, profiles
from apps.recipients.models import (
    ConsentChange,
    Device,
    FormerAddress,
    Location,
    Recipient,
    Reply,
    StaffAction,
    Subscriber,
)

PAGE = 200

Row = dict[str, Any]

_NOTIFICATION = (
    "id event_id campaign_id priority params overrides collapse_key cancel_key cancelled scheduled_for expires_at"
)
_DELIVERY = """
    id channel address platform locale timezone recipient_values status reason detail provider provider_id sent_at
    delivered_at opened_at machine_opened_at clicked_at
"""

_json = partial(orjson.dumps, option=orjson.OPT_UTC_Z)


def export(user_id: object) -> dict[str, Any]:
    whole: dict[str, Any] = orjson.loads(b"".join(stream(profiles.user_id(user_id))))
    return whole


def stream(user_id: str) -> Iterator[bytes]:
    """It holds no snapshot between pages."""
    recipient = Recipient.objects.filter(pk=user_id).first()
    head = {
        "user_id": user_id,
        "exported_at": timezone.now(),
        "profile": recipient and profiles.describe(recipient),
        "created_at": recipient and recipient.created_at,
        "preferences": preferences.describe(recipient or erased.stand_in(user_id)),
        "location": Location.objects.filter(pk=user_id).values("lat", "lng", "reported_at").first(),
    }
    yield _json(head)[:-1]
    for name, rows in _lists(user_id).items():
        yield b',"%b":[' % name.encode()
        for index, row in enumerate(rows):
            yield b"," * bool(index) + _json(row)
        yield b"]"
    yield b"}"


def _lists(user_id: str) -> dict[str, Iterable[Any]]:
    # What is filed under an address that anybody else has, or had, may be that person's.
    own = erased.never_claimed(profiles.address_keys(user_id), but_by=user_id)
    present = Recipient.objects.filter(pk=user_id).values_list("email_key", "phone").first() or ()
    theirs = Q(user_id=user_id)
    filed = theirs | Q(address_key__in=own)
    return {
        "devices": map(devices.describe, Device.objects.filter(recipient=user_id).order_by("last_seen_at")),
        "topics": sorted(Subscriber.objects.filter(recipient=user_id).values_list("topic", flat=True)),
        "former_addresses": _paged(_fields("address_key ended_at"), FormerAddress.objects.filter(theirs)),
        "blocks": (
            {"address": one.address_key, "reason": one.reason, "created_at": one.created_at, "lifted_at": one.lifted_at}
            for one in blocks.of(own.union(present) - {""})
        ),
        "consent_history": _paged(partial(map, audit.describe), ConsentChange.objects.filter(filed)),
        "staff_actions": _paged(
            _fields("kind note detail notification_id created_at"), StaffAction.objects.filter(filed)
        ),
        "replies": _paged(_fields("address_key text created_at"), Reply.objects.filter(address_key__in=own)),
        "refusals": _paged(_refusals, Refusal.objects.filter(theirs), refusals_at(own)),
        "notifications": _paged(_notifications, Notification.objects.filter(theirs)),
        "attachments": _paged(_attachments, Notification.objects.filter(theirs, attachment_bytes__isnull=False)),
        # Each half has an index of its own.
        "inbox": _paged(
            _fields("id title body url data created_at seen_at read_at archived_at"),
            *(Item.objects.filter(theirs, archived_at__isnull=listed) for listed in (True, False)),
        ),
    }


def _paged(describe: Callable[[QuerySet[Any]], Iterable[Row]], *found: QuerySet[Any]) -> Iterator[Row]:
    """Oldest first. The ids are sorted here, since Postgres might walk a whole table in their order."""
    ids = sorted({id_ for rows in found for id_ in rows.values_list("pk", flat=True)})
    for start in range(0, len(ids), PAGE):
        yield from describe(found[0].model.objects.filter(pk__in=ids[start : start + PAGE]).order_by("pk"))


def _fields(names: str) -> Callable[[QuerySet[Any]], Iterable[Row]]:
    return lambda rows: (
        {name.removesuffix("_key"): value for name, value in row.items()} for row in rows.values(*names.split())
    )


def _refusals(page: QuerySet[Refusal]) -> Iterator[Row]:
    for row in page.values("id", "event_id", "template", "email", "phone", "problems"):
        yield {**row, "created_at": time_of(row["id"])}


def _notifications(page: QuerySet[Any]) -> Iterator[Row]:
    """Their params are stored with secrets masked."""
    rows = list(page.values("version_id", *_NOTIFICATION.split()))
    ids = [row["id"] for row in rows]
    templates = versions.load({row["version_id"] for row in rows})
    deliveries = _grouped(Delivery.objects.filter(notification__in=ids), "notification", _DELIVERY)
    events = Event.objects.filter(delivery__in=[one["id"] for some in deliveries.values() for one in some])
    lines = _grouped(events, "delivery", "at kind provider detail")
    digests = _grouped(DigestItem.objects.filter(notification__in=ids), "notification", "digest")
    for row in rows:
        template = templates[row.pop("version_id")]
        yield row | {
            "template_id": template.key,
            "created_at": time_of(row["id"]),
            "params": orjson.Fragment(row["params"]),
            "digests": [item["digest"] for item in digests[row["id"]]],
            "deliveries": [
                one | {"recipient_values": orjson.Fragment(one["recipient_values"] or "{}"), "events": lines[one["id"]]}
                for one in deliveries[row["id"]]
            ],
        }


def _grouped(rows: QuerySet[Any], owner: str, names: str) -> defaultdict[Any, list[Row]]:
    grouped = defaultdict(list)
    for row in sorted(rows.values("pk", owner, *names.split()), key=lambda row: row.pop("pk")):
        grouped[row.pop(owner)].append(row)
    return grouped


def _attachments(page: QuerySet[Notification]) -> Iterator[Row]:
    """One at a time, since each may be megabytes."""
    files = Attachment.objects.filter(notification__in=list(page.values_list("pk", flat=True)))
    for id_ in sorted(files.values_list("pk", flat=True)):
        for row in Attachment.objects.filter(pk=id_).values("notification_id", "filename", "content_type", "content"):
            yield {**row, "content": base64.b64encode(row["content"]).decode()}
