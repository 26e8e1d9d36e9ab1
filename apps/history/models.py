"""History. Foreign keys here have no constraints: checking them would lock the same few rows on every insert."""

from datetime import datetime
from typing import Any

from django.db import models
from django.db.models.functions import Now

from apps.catalog.models import Version
from apps.history.ids import time_of
from apps.history.status import BEST_FIRST
from notifier.vocabulary import CHANNEL_NAMES

_LOOSE: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False, "db_index": False}


class TimeOrdered(models.Model):
    id = models.UUIDField(primary_key=True)

    class Meta:
        abstract = True

    @property
    def created_at(self) -> datetime:
        return time_of(self.id)


class Notification(TimeOrdered):
    """One accepted request."""

    user_id = models.TextField(db_collation="C")
    event_id = models.TextField(null=True, db_collation="C")
    fingerprint = models.TextField(null=True)
    version = models.ForeignKey(Version, related_name="+", **_LOOSE)
    priority = models.TextField()
    params = models.TextField(help_text="JSON, in the caller's key order, with secrets masked.")
    overrides = models.JSONField(null=True, help_text="The request's own channels, locale and addresses.")
    collapse_key = models.TextField(null=True, db_collation="C")
    starts_at = models.DateTimeField(null=True, help_text="With a collapse key: which of two is the newer.")
    cancel_key = models.TextField(null=True, db_collation="C")
    cancelled = models.BooleanField(db_default=False)
    gathered = models.IntegerField(null=True, help_text="If no caller asked for it, and it is a digest: of how many.")
    scheduled_for = models.DateTimeField(null=True)
    expires_at = models.DateTimeField()
    default_expiry = models.BooleanField()
    attachment_bytes = models.IntegerField(null=True)
    campaign_id = models.UUIDField(null=True)

    class Meta:
        constraints = [
            # Nulls are distinct, so this also lists all of a person's notifications, without reading the table.
            models.UniqueConstraint(
                fields=["user_id", "event_id"], include=["id", "version"], name="notifier_notification_once"
            )
        ]
        indexes = [
            models.Index(
                fields=["event_id"], name="notifier_notification_event", condition=models.Q(event_id__isnull=False)
            ),
            models.Index(
                fields=["cancel_key"], name="notifier_notification_cancel", condition=models.Q(cancel_key__isnull=False)
            ),
            models.Index(
                fields=["user_id", "collapse_key", "starts_at"],
                name="notifier_notification_about",
                condition=models.Q(collapse_key__isnull=False),
            ),
            models.Index(
                fields=["campaign_id", "id"],
                name="notifier_notification_campaign",
                condition=models.Q(campaign_id__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.version} for {self.user_id}"


class Digest(TimeOrdered):
    """Events that leave as one message. When it closes, that message is the notification with this id."""

    user_id = models.TextField(db_collation="C")
    template_id = models.IntegerField()
    key = models.TextField(db_collation="C")
    priority = models.TextField()
    channel = models.TextField(help_text="Only for a summary of what went over a cap.")
    category = models.TextField(help_text="Only for a summary.")
    open = models.BooleanField(db_default=True)
    held = models.TextField(db_default="", help_text="The rule that has kept it open past its time.")
    count = models.IntegerField()
    max_items = models.IntegerField(null=True)
    closes_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user_id", "template_id", "key"], name="notifier_digest_one_open", condition=models.Q(open=True)
            )
        ]


class DigestItem(models.Model):
    digest = models.ForeignKey(Digest, related_name="items", **_LOOSE)
    notification = models.ForeignKey(Notification, related_name="folded", **_LOOSE)
    channel = models.TextField(help_text="Empty when the whole notification is in the digest.")
    expires_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["notification", "channel"], name="notifier_item_once")]
        indexes = [
            models.Index(fields=["digest", "notification"], name="notifier_item_order"),
            models.Index(
                fields=["digest", "expires_at"],
                name="notifier_item_expiry",
                condition=models.Q(expires_at__isnull=False),
            ),
        ]


class Attachment(models.Model):
    notification = models.ForeignKey(Notification, models.CASCADE, db_constraint=False)
    filename = models.TextField()
    content_type = models.TextField()
    content = models.BinaryField()

    def __str__(self) -> str:
        return self.filename


class Delivery(TimeOrdered):
    """One message to one address or device. With its version and its notification, it says exactly what was sent."""

    notification = models.ForeignKey(Notification, related_name="deliveries", **_LOOSE)
    user_id = models.TextField(db_collation="C")
    version = models.ForeignKey(Version, related_name="+", **_LOOSE)
    channel = models.TextField(choices=CHANNEL_NAMES)
    priority = models.TextField()
    address = models.TextField()
    platform = models.TextField(null=True)
    step = models.SmallIntegerField(null=True, help_text="Its place in a fallback chain.")
    campaign_id = models.UUIDField(null=True)
    locale = models.TextField()
    timezone = models.TextField()
    recipient_values = models.TextField(help_text="JSON: what the content could read of the recipient.")
    status = models.TextField(choices=[(status, status.capitalize()) for status in BEST_FIRST])
    reason = models.TextField()
    rank = models.SmallIntegerField()
    detail = models.TextField()
    provider = models.TextField(null=True)
    provider_id = models.TextField(null=True, db_collation="C")
    returned = models.JSONField(null=True, help_text="The provider's ids of sends that it took and then gave back.")
    sent_at = models.DateTimeField(null=True)
    delivered_at = models.DateTimeField(null=True)
    opened_at = models.DateTimeField(null=True)
    machine_opened_at = models.DateTimeField(null=True, help_text="Fetched by a scanner or a privacy proxy.")
    clicked_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        permissions = [("resend_delivery", "Can resend a delivery"), ("cancel_delivery", "Can cancel a delivery")]
        indexes = [
            models.Index(fields=["notification"], name="notifier_delivery_of"),
            models.Index(
                fields=["provider_id"],
                name="notifier_delivery_sms_id",
                condition=models.Q(channel="sms", provider_id__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_channel_display()} to {self.user_id}"


class Event(TimeOrdered):
    """A line in a delivery's timeline. A first attempt that succeeds needs none: the delivery itself says it."""

    delivery = models.ForeignKey(Delivery, related_name="events", **_LOOSE)
    at = models.DateTimeField(db_default=Now())
    kind = models.TextField()
    provider = models.TextField(null=True)
    detail = models.TextField()
    reply = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["delivery"], name="notifier_event_of")]

    def __str__(self) -> str:
        return self.detail


TALLIED_BY = ("hour", "version_id", "campaign_id", "channel", "status", "reason", "provider")
TOTALLED_BY = tuple(name for name in TALLIED_BY if name != "campaign_id")


class Counted(models.Model):
    """How many deliveries of one kind there are. Retention leaves these counts alone."""

    hour = models.DateTimeField(help_text="In which they were planned.")
    version_id = models.IntegerField()
    campaign_id = models.UUIDField(null=True)
    channel = models.TextField()
    status = models.TextField()
    reason = models.TextField()
    provider = models.TextField(help_text="Empty until one has been tried.")
    deliveries = models.BigIntegerField()
    opened = models.BigIntegerField()
    clicked = models.BigIntegerField()

    class Meta:
        abstract = True


class TallyChange(Counted):
    """Triggers on deliveries add these. They only insert, so that no sender waits for another."""

    class Meta:
        indexes = [
            models.Index(
                fields=["campaign_id"], name="notifier_change_campaign", condition=models.Q(campaign_id__isnull=False)
            )
        ]


class Tally(Counted):
    class Meta:
        constraints = [models.UniqueConstraint(fields=TALLIED_BY, name="notifier_tally_once", nulls_distinct=False)]
        indexes = [
            models.Index(
                fields=["campaign_id"], name="notifier_tally_campaign", condition=models.Q(campaign_id__isnull=False)
            )
        ]


class Total(Counted):
    """Tallies summed over campaigns, of which there may be thousands an hour, since each topic send is one."""

    campaign_id = None

    class Meta:
        constraints = [models.UniqueConstraint(fields=TOTALLED_BY, name="notifier_total_once")]
