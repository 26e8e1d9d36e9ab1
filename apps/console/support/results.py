"""Turns a page of ids into the rows that staff read, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.urls import reverse

from apps.catalog import versions
from apps.catalog.models import TRIAL
from apps.console.support import verdicts
from apps.console.support.finding import Hit
from apps.console.support.verdicts import Verdict
from apps.history.ids import time_of
from apps.history.models import Delivery, DigestItem, Notification
from apps.intake.models import Refusal
from apps.recipients.addresses import address_key
from apps.recipients.blocks import of as blocks_at
from apps.recipients.models import Block, StaffAction
from notifier.vocabulary import ADDRESSED


class Result(NamedTuple):
    verdict: Verdict
    at: datetime
    user_id: str
    template: str
    channel: str = ""
    address: str = ""
    url: str = ""
    remark: str = ""


def address_of(delivery: Delivery) -> str:
    if delivery.platform:
        return f"{delivery.platform} …{delivery.address[-8:]}"
    return delivery.address if delivery.channel in ADDRESSED else ""


def blocks_of(deliveries: Iterable[Delivery]) -> dict[UUID, list[Block]]:
    """Those of each one's address, lifted or not."""
    keys = {one.pk: address_key(one.address) if one.channel in ADDRESSED else "" for one in deliveries}
    blocks = defaultdict(list)
    for block in blocks_at(set(keys.values()) - {""}):
        blocks[block.address_key].append(block)
    return {id_: blocks[key] for id_, key in keys.items()}


def results(hits: Sequence[Hit]) -> list[Result]:
    deliveries = Delivery.objects.defer("recipient_values").in_bulk({hit.delivery_id for hit in hits} - {None})
    bare = [hit.request_id for hit in hits if not hit.delivery_id]
    refusals, unplanned = Refusal.objects.in_bulk(bare), Notification.objects.defer("params").in_bulk(bare)
    items = DigestItem.objects.filter(notification__in=list(unplanned), channel="").select_related("digest")
    digests = {item.notification_id: item.digest for item in items}
    templates = versions.load(
        [*(d.version_id for d in deliveries.values()), *(n.version_id for n in unplanned.values())]
    )
    blocks = blocks_of(deliveries.values())
    done = StaffAction.objects.filter(user_id__in={one.user_id for one in deliveries.values()})
    resent = set(done.filter(delivery_id__in=deliveries).values_list("delivery_id", flat=True))

    rows = []
    for request_id, delivery_id in hits:
        if delivery := deliveries.get(delivery_id):
            template = templates[delivery.version_id]
            event = request_id if request_id != delivery.notification_id else None
            row = Result(
                verdicts.of_delivery(delivery, blocks[delivery.pk], template, resent=delivery.pk in resent),
                time_of(event or delivery.pk),
                delivery.user_id,
                template.key,
                delivery.get_channel_display(),
                address_of(delivery),
                reverse("admin:notifier_history_delivery_change", args=[delivery.pk]),
                "As part of a digest" if event else "A test by staff" if template.number == TRIAL else "",
            )
        elif waiting := unplanned.get(request_id):
            verdict = verdicts.of_unplanned(waiting, digests.get(waiting.pk))
            url = reverse("admin:notifier_history_delivery_notification", args=[waiting.pk])
            row = Result(verdict, waiting.created_at, waiting.user_id, templates[waiting.version_id].key, url=url)
        elif refusal := refusals.get(request_id):
            row = Result(
                verdicts.of_refusal(refusal),
                refusal.created_at,
                refusal.user_id,
                refusal.template,
                address=" ".join((refusal.email, refusal.phone)).strip(),
                remark=refusal.event_id and f"Event {refusal.event_id}",
            )
        else:
            continue  # Retention or erasure has just removed it.
        rows.append(row)
    return rows
