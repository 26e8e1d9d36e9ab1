"""Renders a delivery from what it keeps. Sending and history both do it here, so they show the same."""

from typing import Any, Protocol

import orjson

from apps.catalog.definition import Definition
from apps.catalog.rendered import Content
from apps.catalog.rendering import render
from apps.recipients import links, quiet


class Kept(Protocol):
    user_id: Any
    channel: Any
    locale: Any
    timezone: Any
    recipient_values: Any
    campaign_id: Any


def content_of(template: Definition, delivery: Kept, params: dict[str, Any], category: str | None = None) -> Content:
    if template.reads_links:
        params["preferences_url"] = links.preferences_url(delivery.user_id)
        params["unsubscribe_url"] = unsubscribe_url(template, delivery, category)
    recipient = orjson.loads(delivery.recipient_values)
    recipient["id"] = delivery.user_id
    return render(
        template,
        delivery.channel,
        params=params,
        recipient=recipient,
        locale=delivery.locale or None,
        timezone=quiet.zone(delivery.timezone),
    )


def unsubscribe_url(template: Definition, delivery: Kept, category: str | None) -> str:
    sent_by = origin(delivery.campaign_id, template.version_id) if delivery.campaign_id else ""
    return links.unsubscribe_url(delivery.user_id, category or template.category, delivery.channel, sent_by)


def origin(campaign_id: object, version_id: int) -> str:
    """What an opt-out is credited to: one variant of one campaign."""
    return f"{campaign_id}/{version_id}"
