"""What support can do. Each either takes effect with its audit entry, or raises Declined and changes nothing."""

from typing import Any, NamedTuple
from uuid import UUID

import orjson
from django.db import transaction

from apps.catalog import versions
from apps.catalog.models import TRIAL, Category
from apps.history.models import Delivery, Notification
from apps.recipients import blocks, erased, preferences
from apps.recipients.models import Block, Recipient, StaffAction
from notifier.errors import NotifierError
from notifier.results import Accepted
from notifier.vocabulary import CHANNEL_NAMES, CHANNELS

Kind = StaffAction.Kind


class Declined(NotifierError):
    """Its text says why, to staff."""


class Signature(NamedTuple):
    staff: str
    note: str


def _audit(kind: Kind, by: Signature, detail: str, **about: Any) -> StaffAction:
    return StaffAction.objects.create(kind=kind, staff=by.staff, note=by.note, detail=detail, **about)


def obstacle_to_resending(delivery: Delivery) -> str:
    template = versions.load([delivery.version_id])[delivery.version_id]
    if template.number == TRIAL:
        return "It was a test by staff."
    if template.secret_params:
        return "It held a secret, such as a code, which was not kept. They can ask for a new one."
    if delivery.notification.gathered:
        return "A digest cannot be sent again."
    return "It is still waiting to be sent." if delivery.status == "queued" else ""


def times_resent(delivery: Delivery) -> int:
    return StaffAction.objects.filter(user_id=delivery.user_id, delivery_id=delivery.pk).count()


@transaction.atomic
def resend(delivery: Delivery, seen_resends: int, by: Signature) -> StaffAction:
    """`seen_resends` is how many the page knew of. Whoever submits the same page again repeats an event id."""
    from apps.intake.accepting import accept  # Every process loads the admin, and few need this.

    if obstacle := obstacle_to_resending(delivery):
        raise Declined(obstacle)
    if seen_resends != times_resent(delivery):
        raise Declined("It has just been resent, so it was not sent once more.")
    [answer] = accept([_request(delivery, f"resend-{delivery.pk}-{seen_resends + 1}")], record_refusals=False)
    if not isinstance(answer, Accepted):
        raise Declined(f"The template as it is now does not take this message. {answer}")
    if answer.replayed:
        raise Declined("It has just been resent, so it was not sent once more.")
    template = versions.load([delivery.version_id])[delivery.version_id]
    return _audit(
        Kind.RESEND,
        by,
        f"{template.key} was requested again, by {CHANNEL_NAMES[delivery.channel]} only.",
        user_id=delivery.user_id,
        notification_id=delivery.notification_id,
        delivery_id=delivery.pk,
        resent_as=UUID(answer.id),
    )


def _request(delivery: Delivery, event_id: str) -> dict[str, Any]:
    """It has no collapse key, with which it would replace a newer message."""
    notification = delivery.notification
    own = notification.overrides or {}
    given = own.get("to", {}).get(delivery.channel)
    files = notification.attachment_set.order_by("pk") if delivery.channel == "email" else ()
    return {
        "template_id": versions.load([delivery.version_id])[delivery.version_id].key,
        "user_id": delivery.user_id,
        "template_params": orjson.loads(notification.params),
        "event_id": event_id,
        "priority": notification.priority,
        "channels": [delivery.channel],
        "locale": own.get("locale"),
        "to": given and {"email" if delivery.channel == "email" else "phone": given},
        "cancel_key": notification.cancel_key,
        "attachments": [
            {"filename": file.filename, "content_type": file.content_type, "content": bytes(file.content)}
            for file in files
        ],
    }


@transaction.atomic
def cancel(notification: Notification, by: Signature) -> StaffAction:
    from apps.routing import cancelling

    stopped = notification.deliveries.filter(status="queued").exists()
    outcome = cancelling.cancel(Notification.objects.filter(pk=notification.pk))
    # Only now, when a second submission has waited for the first.
    earlier = StaffAction.objects.filter(
        user_id=notification.user_id, notification_id=notification.pk, kind=Kind.CANCEL
    )
    if notification.cancelled or earlier.exists():
        raise Declined("It has already been cancelled.")
    if not (outcome.cancelled or stopped):
        raise Declined("It is too late: nothing of it can still be stopped.")
    key = versions.load([notification.version_id])[notification.version_id].key
    detail = (
        f"{key} was stopped." if outcome.cancelled else f"Some of {key} had left or was leaving. The rest was stopped."
    )
    return _audit(Kind.CANCEL, by, detail, user_id=notification.user_id, notification_id=notification.pk)


@transaction.atomic
def opt_out(recipient: Recipient, category: Category | None, channel: str, by: Signature) -> StaffAction:
    """Without a category, of all but transactional messages; without a channel, on every one."""
    categories = [category] if category else Category.objects.exclude(kind="transactional")
    choices: dict[str, Any] = {"opted_out": True}
    if category or channel:
        off = dict.fromkeys([channel] if channel else CHANNELS, False)
        choices = {"categories": {one.key: off for one in categories}}
    before = preferences.locked(recipient.pk).preferences
    if preferences.change(recipient.pk, preferences.Choices(**choices), f"Support ({by.staff})").preferences == before:
        raise Declined("They had already opted out of that.")
    what = category.name if category else "All but transactional"
    detail = f"{what} messages were turned off {f'for {CHANNEL_NAMES[channel]}' if channel else 'on every channel'}."
    return _audit(Kind.OPT_OUT, by, detail, user_id=recipient.pk)


@transaction.atomic
def lift(block: Block, by: Signature) -> StaffAction:
    if block.reason != Block.Reason.BOUNCED:
        raise Declined("Only a bounce can be lifted here. This block is the person's own wish.")
    if not Block.objects.select_for_update().filter(pk=block.pk, lifted_at=None):
        raise Declined("It has already been lifted.")
    blocks.lift(block.address_key, Block.Reason.BOUNCED)
    address = "The address" if block.address_key.startswith(erased.PREFIX) else block.address_key
    return _audit(Kind.LIFT, by, f"{address} may be used again.", address_key=block.address_key)
