"""A delivery's story, in words."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import orjson
from django.db.models import Q

from apps.history.models import Delivery, Notification
from apps.recipients.addresses import address_key
from apps.recipients.browsing import moment
from apps.recipients.models import StaffAction

ACTIONS_SHOWN = 50

_KINDS = {
    "retry": "Not accepted for now",
    "bad_address": "Address refused",
    "bad_message": "Message refused",
    "bad_credentials": "Credentials refused",
    "unknown": "Outcome unknown",
    "suppressed": "Not sent",
    "quiet_hours": "Held",
    "capped": "Held",
    "complained": "Reported as spam",
    "stopped": "Refused after a STOP",
    "returned": "Given back",
    "resent_as_push": "Sent again",
    "resent_as_critical": "Sent again",
    "resent_as_unlisted": "Sent again",
    "resent_for_no_receipt": "Sent again",
    "resent_as_transactional": "Sent again",
}


class Entry(NamedTuple):
    at: datetime
    title: str
    detail: str = ""
    quoted: str = ""
    """A provider's reply, or a note by staff."""


def timeline(notification: Notification, delivery: Delivery | None = None) -> list[Entry]:
    schedule = f"Scheduled for {moment(notification.scheduled_for)}." if notification.scheduled_for else ""
    if notification.gathered:
        start = Entry(notification.created_at, "Digest opened", f"It gathered {notification.gathered:,}.")
    else:
        start = Entry(notification.created_at, "Accepted", schedule)
    actions = _actions(notification, delivery)
    by_staff = [
        Entry(one.created_at, f"{one.get_kind_display()} by {one.staff}", one.detail, one.note) for one in actions
    ]
    own = list(_of_delivery(delivery)) if delivery else []
    if delivery and delivery.reason == "cancelled" and any(one.kind == StaffAction.Kind.CANCEL for one in actions):
        # The pipeline puts every cancellation down to the caller.
        own = [entry._replace(detail="") if entry.detail == delivery.detail else entry for entry in own]
    # Other machines' clocks must not put anything before these two.
    first = [start, *own[:1]]
    earlier = [entry for entry in by_staff if entry.at < start.at]
    return [*earlier, *first, *sorted([*own[1:], *by_staff[len(earlier) :]], key=lambda entry: entry.at)]


def _of_delivery(delivery: Delivery) -> Iterator[Entry]:
    events = list(delivery.events.order_by("at", "pk"))
    refused = delivery.status == "suppressed" and not events
    yield Entry(delivery.created_at, "Not sent" if refused else "Planned", delivery.detail if refused else "")
    for event in events:
        title = _KINDS.get(event.kind, event.kind.replace("_", " ").capitalize())
        title += f" ({event.provider})" if event.provider else ""
        yield Entry(event.at, title, event.detail, _readable(event.reply))
    taken = (
        "It was put in their inbox." if delivery.channel == "in_app" else f"The provider “{delivery.provider}” took it."
    )
    milestones = [
        (delivery.sent_at, "Sent", taken),
        (delivery.delivered_at, "Delivered", ""),
        (delivery.opened_at, "Opened", ""),
        (delivery.machine_opened_at, "Fetched by a machine", "A scanner or a privacy proxy, not a person."),
        (delivery.clicked_at, "Clicked", ""),
    ]
    yield from (Entry(at, title, detail) for at, title, detail in milestones if at)


def _actions(notification: Notification, delivery: Delivery | None) -> list[StaffAction]:
    """What staff did to this message, or to what kept it from going. Oldest first."""
    about = Q(resent_as=notification.pk) | Q(notification_id=notification.pk, delivery_id=None)
    unblocked = Q()
    if delivery:
        about |= Q(delivery_id=delivery.pk)
        if delivery.reason == "opted_out":
            about |= Q(kind=StaffAction.Kind.OPT_OUT)
        if delivery.reason in ("address_blocked", "bounced", "bad_address"):
            unblocked = Q(address_key=address_key(delivery.address), created_at__gte=delivery.created_at)
    found = StaffAction.objects.filter(Q(about, user_id=notification.user_id) | unblocked)
    return list(found.order_by("-created_at")[:ACTIONS_SHOWN])[::-1]


def _readable(reply: str) -> str:
    """A reply that ends in JSON becomes a line for each value."""
    before, brace, rest = reply.partition("{")
    try:
        return "\n".join([before, *_lines("", orjson.loads(brace + rest))]).strip()
    except (orjson.JSONDecodeError, RecursionError):
        return reply


def _lines(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _lines(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _lines(name, item)
    elif value is not None:
        yield f"{name}: {value}"
