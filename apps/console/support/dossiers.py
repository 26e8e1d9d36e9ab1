"""What the pages say of an address, a person and a message."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any
from uuid import UUID

import orjson
from django.db.models import Q

from apps.campaigns.models import Campaign
from apps.catalog import versions
from apps.catalog.builtin import channel_defaults
from apps.catalog.models import Category
from apps.catalog.rendered import Content, Push
from apps.console.support import actions, finding, results, verdicts
from apps.console.support.matching import Match
from apps.console.support.timeline import ACTIONS_SHOWN, timeline
from apps.delivery.models import Waiting
from apps.history.filters import Filters
from apps.history.models import Delivery, Notification
from apps.recipients import audit, erased, preferences
from apps.recipients.blocks import of as blocks_at
from apps.recipients.browsing import moment
from apps.recipients.models import Block, Device, FormerAddress, Recipient, Reply, StaffAction, Subscriber
from notifier.vocabulary import CHANNEL_NAMES, CHANNELS

REPLIES_SHOWN = 10
CHANGES_SHOWN = 100
TOPICS_SHOWN = 100
FORMER_SHOWN = 20
RECENT = 10
_HIDDEN_LINKS = dict.fromkeys(("unsubscribe_url", "preferences_url"), "https://personal-link.invalid/")
"""With the real ones, whoever reads history could change a person's consent in that person's name."""


def keys_of(people: Iterable[Recipient]) -> set[str]:
    return {key for person in people for key in (person.email_key, person.phone) if key}


def _in_words(blocks: Iterable[Block]) -> list[tuple[Block, str, str]]:
    return [(block, *verdicts.of_block(block)) for block in blocks if not block.lifted_at]


def of_addresses(keys: Collection[str], user_id: str | None = None) -> dict[str, Any]:
    done = Q(address_key__in=[*keys, *erased.hidden(keys).values()])
    done |= Q(user_id=user_id) if user_id else Q()
    # By time and not by id, whose index Postgres might walk from end to end.
    return {
        "blocks": _in_words(blocks_at(keys)),
        "replies": Reply.objects.filter(address_key__in=keys).order_by("-created_at")[:REPLIES_SHOWN],
        "actions": StaffAction.objects.filter(done).order_by("-created_at")[:ACTIONS_SHOWN],
    }


def of_person(person: Recipient) -> dict[str, Any]:
    former = FormerAddress.objects.filter(user_id=person.pk).exclude(address_key__in=keys_of([person]))
    topics = Subscriber.objects.filter(recipient=person).values_list("topic", flat=True)
    listed = sorted(topics[: TOPICS_SHOWN + 1])
    return {
        **of_addresses(keys_of([person]), person.pk),
        "former": former.order_by("-ended_at")[:FORMER_SHOWN],
        "devices": [(device, _device(device)) for device in person.device_set.order_by("last_seen_at")],
        "topics": listed[:TOPICS_SHOWN],
        "more_topics": len(listed) > TOPICS_SHOWN,
        "channels": [CHANNEL_NAMES[channel] for channel in CHANNELS],
        "preferences": [
            (category, [_choice(person, category, channel) for channel in CHANNELS])
            for category in Category.objects.all()
        ],
        "other_choices": _other_choices(person),
        "changes": [(change, audit.in_words(change)) for change in audit.trail(person)[:CHANGES_SHOWN]],
    }


def recent_messages(person: Recipient) -> list[results.Result]:
    return results.results(finding.find(Match(user_ids={person.pk}), Filters(), RECENT).hits)


def _device(device: Device) -> str:
    if device.disabled_at:
        return f"Not used since {moment(device.disabled_at)}, when its provider no longer knew it."
    return f"Active, last seen {moment(device.last_seen_at)}."


def _choice(recipient: Recipient, category: Category, channel: str) -> str:
    chosen = preferences.chosen(recipient, category.key, channel)
    if chosen is not False and recipient.preferences.get("opted_out") and category.kind != "transactional":
        return "Opted out"
    if chosen is None:
        on = channel_defaults(category.kind) | category.defaults
        return "On by default" if on[channel] else "Off by default"
    return "Turned on" if chosen else "Turned off"


def _other_choices(recipient: Recipient) -> dict[str, str]:
    stored = preferences.describe(recipient)
    caps = [
        f"{CHANNEL_NAMES[channel]}: {audit.value_in_words(most)}" for channel, most in stored["hourly_caps"].items()
    ]
    return {
        "General opt-out": "On: only transactional messages are sent" if stored["opted_out"] else "Off",
        "Muted templates": ", ".join(stored["muted_templates"]) or "None",
        "Own caps": ", ".join(caps) or "None",
        "Quiet hours": audit.value_in_words(stored["quiet_hours"]) if stored["quiet_hours"] else "None",
    }


def of_notification(notification: Notification) -> dict[str, Any]:
    rows = results.results(finding.find(Match(ids={notification.pk}), Filters()).hits)
    return {
        **_of_request(notification),
        "results": rows,
        "timeline": timeline(notification),
        "can_cancel": not notification.cancelled and any(row.verdict.tone == "queued" for row in rows),
    }


def of_delivery(delivery: Delivery) -> dict[str, Any]:
    notification = delivery.notification
    about, blocks = _of_request(notification), results.blocks_of([delivery])[delivery.pk]
    resends = actions.times_resent(delivery)
    due = Waiting.objects.filter(pk=delivery.pk, lease=None).values_list("due_at", flat=True)
    return {
        **about,
        "verdict": verdicts.of_delivery(delivery, blocks, about["template"], resent=bool(resends)),
        "due_at": due.first() if delivery.status == "queued" and delivery.reason else None,
        "timeline": timeline(notification, delivery),
        "content": (content := message(delivery)),
        "app_data": content.data.items() if isinstance(content, Push) else (),
        "address": results.address_of(delivery),
        "attachments": notification.attachment_set.values_list("filename", flat=True),
        "blocks": _in_words(blocks),
        "obstacle": actions.obstacle_to_resending(delivery),
        "resends": resends,
        "can_cancel": delivery.status == "queued" and not notification.cancelled,
    }


def _of_request(notification: Notification) -> dict[str, Any]:
    return {
        "notification": notification,
        "template": versions.load([notification.version_id])[notification.version_id],
        "person": Recipient.objects.filter(pk=notification.user_id).first(),
        "campaign": campaign_name(notification.campaign_id),
    }


def campaign_name(id_: UUID | None) -> str | None:
    return Campaign.objects.filter(pk=id_).values_list("name", flat=True).first() if id_ else None


def message(delivery: Delivery) -> Content | None:
    """The renderer is imported only here, since every process loads the admin."""
    from apps.catalog.rendering import RenderError
    from apps.history.content import content_of

    template = versions.load([delivery.version_id])[delivery.version_id]
    params = orjson.loads(delivery.notification.params) | _HIDDEN_LINKS
    try:
        return content_of(replace(template, reads_links=False), delivery, params)
    except RenderError:
        return None
