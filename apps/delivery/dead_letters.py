"""Deliveries that ran out of attempts. Postgres has the list; the dead-letter exchange is told of each."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db import transaction

from apps.delivery.models import DeadLetter
from apps.history.models import Delivery
from notifier.vocabulary import CHANNEL_NAMES

ANNOUNCED_AT_ONCE = 500
COUNTED = 10_000


@dataclass
class HowMany:
    count: int

    def __str__(self) -> str:
        if self.count > COUNTED:
            return f"More than {COUNTED:,} dead letters"
        return "1 dead letter" if self.count == 1 else f"{self.count:,} dead letters"


class Letter(NamedTuple):
    id: UUID
    since: datetime
    template: str
    user_id: str
    provider: str | None
    detail: str
    channel: str
    reason: str


def how_many() -> HowMany:
    """Counting stops just past COUNTED."""
    return HowMany(DeadLetter.objects.values("pk")[: COUNTED + 1].count())


def newest(most: int, before: UUID | None) -> list[Letter]:
    letters = DeadLetter.objects.filter(pk__lt=before) if before else DeadLetter.objects.all()
    since = dict(letters.order_by("-delivery_id").values_list("pk", "created_at")[:most])
    fields = ("version__template__key", "user_id", "provider", "detail", "channel", "reason")
    rows = Delivery.objects.filter(pk__in=since).order_by("-pk").values_list("pk", *fields)
    return [
        Letter(pk, since[pk], template, user_id, provider, detail, CHANNEL_NAMES[channel], reason.replace("_", " "))
        for pk, template, user_id, provider, detail, channel, reason in rows
    ]


@transaction.atomic
def announce() -> None:
    # Every process loads this module with the admin, and few need Celery.
    from apps.delivery import broker

    untold = DeadLetter.objects.filter(announced=False).select_for_update(skip_locked=True, of=["self"])
    if letters := list(
        untold.values_list("delivery", "delivery__notification", "delivery__reason")[:ANNOUNCED_AT_ONCE]
    ):
        broker.announce_dead(
            {"delivery_id": str(delivery), "notification_id": str(notification), "reason": reason}
            for delivery, notification, reason in letters
        )
        DeadLetter.objects.filter(pk__in=[letter[0] for letter in letters]).update(announced=True)
