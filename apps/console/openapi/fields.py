"""What fields and parameters mean, by `name` or, where a name has several meanings, by `Shape.name`."""

from typing import Any

from apps.history.status import BEST_FIRST
from apps.intake.requests import MAX_ATTACHMENT_BYTES, MAX_BATCH
from notifier.vocabulary import CHANNELS

MEANINGS = {
    "user_id": "Your own id for a person. In a path it may contain slashes, but not end in one.",
    "template_id": "The key of a published template, or one of its event names.",
    "template_params": "Checked against the template's declared params. Undeclared ones are ignored and not stored.",
    "event_id": "The idempotency key: per user for a notification, per topic for a topic send.",
    "priority": "Overrides the template's. Only a transactional message to one person, with no digest, is `critical`.",
    "channels": "Overrides the template's. It must have content for each.",
    "locale": "A language tag, such as `pt-BR`.",
    "scheduled_for": "When to send. It needs a UTC offset, and may be a year ahead at most.",
    "expires_at": "When it is no longer worth sending. It needs a UTC offset, and may be a year ahead at most.",
    "collapse_key": "Names the thing that it is about: groups a digest, and lets a newer message replace an older one.",
    "cancel_key": "Cancelling this key cancels every unsent notification that carries it.",
    "recipient": "Fields to set on the person first. It needs the `users` scope, and is not applied again on a replay.",
    "SendRequest.to": "An address for this notification alone, as when verifying a new one. Blocks still apply.",
    "attachments": f"For email only. Together they may be {MAX_ATTACHMENT_BYTES >> 20} MiB, once decoded.",
    "content": "In base64.",
    "notifications": f"Up to {MAX_BATCH:,} send requests. An invalid one gets a problem of its own.",
    "exclude": "User ids that are to get nothing.",
    "phone": "With its country code, unless the server has a default region. It is stored as E.164.",
    "timezone": "An IANA time zone, such as `Europe/Lisbon`.",
    "Profile.attributes": "Plain data, for templates and audiences. It is merged by key, and `null` removes a key.",
    "Audience.attributes": "For each attribute: a value, a list of which any will do, or operators.",
    "Registration.token": "The push token. For Web Push it is the subscription's endpoint.",
    "keys": "The subscription's keys. Web Push needs them, and no other platform takes any.",
    "categories": "On or off, by category and then by channel. Unset means the category's default.",
    "Switches.categories": "Those that a person may turn off, with the defaults filled in.",
    "Switch.channels": "Whether each is on.",
    "opted_out": "The general opt-out. It never stops transactional messages.",
    "hourly_caps": "The most marketing and social messages an hour, by channel.",
    "quiet_hours": "`HH:MM` on the person's own clock.",
    "expires_in": "Seconds.",
    "Token.expires_at": "When the token stops working.",
    "Plan.variants": "For an A/B test, in place of `template_id`.",
    "local_time": "When to send on each recipient's own clock, as `2027-07-09T09:00`. It has no offset.",
    "cron": "Five fields, as in `0 9 * * MON`.",
    "rate": "People a second.",
    "counts": "Deliveries by status.",
    "people": "How many people it has been fanned out to.",
    "runs": "The ids of a repeating campaign's latest runs.",
    "channel_results": "One for each delivery, and so one for each device.",
    "reason": "Why it is queued, failed or suppressed, as a word such as `quiet_hours` or `opted_out`.",
    "delivery_id": "Every push carries it in its data, and it is the id of an inbox item.",
    "up_to": "This item and all older ones. Give either this or `ids`.",
    "cursor": "The `next` of the page before.",
    "next": "The `cursor` of the following page, if there is one.",
    "archived": "List the archived items instead.",
    "field": "A dotted path, such as `recipient.email`. It is empty when the input is wrong as a whole.",
    "key": "A topic's key.",
    "provider": "A provider's `name` in the providers file.",
}

_STATUSES = {"enum": [*BEST_FIRST]}
_NARROWED: dict[str, dict[str, Any]] = {
    **{f"{shape}.status": _STATUSES for shape in ("Report", "HistoryEntry", "ChannelResult", "ChannelOutlook")},
    "channel": {"enum": [*CHANNELS]},
    # The view and `accept` check these, and not the model.
    "notifications": {"maxItems": MAX_BATCH, "items": {"$ref": "#/components/schemas/SendRequest"}},
}
_EXAMPLES = {
    "email": "ana@example.com",
    "phone": "+12025550143",
    "locale": "pt-BR",
    "timezone": "Europe/Lisbon",
    "content_type": "text/plain",
    "content": "VGhhbmtzIQ==",
    "cron": "0 9 * * MON",
    "start": "22:00",
    "end": "07:00",
}


def notes(shape: str, name: str) -> dict[str, Any]:
    """What to add to a field's schema."""
    meaning = MEANINGS.get(f"{shape}.{name}") or MEANINGS.get(name)
    narrowed = _NARROWED.get(f"{shape}.{name}") or _NARROWED.get(name, {})
    example = {"examples": [_EXAMPLES[name]]} if name in _EXAMPLES else {}
    return narrowed | example | ({"description": meaning} if meaning else {})
