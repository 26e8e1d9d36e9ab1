"""A claimed delivery, with all that sending it needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from apps.catalog import versions
from apps.catalog.definition import Definition
from apps.delivery import waiting
from apps.delivery.waiting import Claim
from notifier import crypto, sql
from notifier.vocabulary import Channel, Platform, Priority


@dataclass(slots=True)
class Job:
    claim: Claim
    template: Definition
    notification_id: str
    user_id: str
    channel: Channel
    priority: Priority
    address: str
    locale: str
    timezone: str
    recipient_values: str
    params: str
    address_given: bool
    """The request named the address, instead of using the person's own."""
    collapse_key: str | None
    expires_at: float
    default_expiry: bool
    attachment_bytes: int | None
    platform: Platform | None = None
    step: int | None = None
    cancelled: bool = False
    category: str | None = None
    """Only where it is not the template's."""
    campaign_id: str | None = None
    event_id: str | None = None
    scheduled_for: float | None = None
    put_off: bool = False
    """A rule or a pause has made it wait."""
    keys: dict[str, str] | None = None

    def secrets(self) -> dict[str, Any]:
        return orjson.loads(crypto.unseal(self.claim.secrets)) if self.claim.secrets else {}


_LOAD = """
    SELECT d.id::text, d.version_id, d.notification_id::text, d.user_id, d.channel, d.priority, d.address, d.locale,
           d.timezone, d.recipient_values, n.params, n.overrides -> 'to' -> d.channel IS NOT NULL, n.collapse_key,
           date_part('epoch', n.expires_at), n.default_expiry, CASE d.channel WHEN 'email' THEN n.attachment_bytes END,
           d.platform, d.step, n.cancelled, n.overrides ->> 'category', d.campaign_id::text, n.event_id,
           date_part('epoch', n.scheduled_for), d.reason IN ('quiet_hours', 'capped', 'fallback', 'paused')
    FROM notifier_history_delivery d,
         LATERAL (SELECT * FROM notifier_history_notification WHERE id = d.notification_id OFFSET 0) n
    WHERE d.id = ANY(%(ids)s::uuid[])
"""


def load(claims: Sequence[Claim]) -> list[Job]:
    """Jobs in the order of their claims. A claim whose history has been deleted has none."""
    rows = {row[0]: row for row in sql.run(_LOAD, {"ids": sql.id_array(claim.id for claim in claims)})}
    templates = versions.load({row[1] for row in rows.values()})
    return [Job(claim, templates[row[1]], *row[2:]) for claim in claims if (row := rows.get(claim.id))]


def load_or_remove(claims: Sequence[Claim]) -> list[Job]:
    loaded = load(claims)
    if len(loaded) < len(claims):
        waiting.remove(list({claim.id for claim in claims} - {job.claim.id for job in loaded}))
    return loaded


def chained(jobs: Iterable[Job]) -> dict[str, str]:
    return {job.claim.id: job.notification_id for job in jobs if job.step is not None}
