from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Now

CONSENT = "consent.changed"
EVENTS = {
    "delivery.sent": "A provider accepted a message",
    "delivery.delivered": "A message arrived",
    "delivery.failed": "A message failed",
    "delivery.suppressed": "A rule stopped a message",
    CONSENT: "Somebody's consent changed",
}


class WebhookEndpoint(models.Model):
    """A URL that is told of changes. While it has calls to make, it has one row in the waiting room."""

    name = models.CharField(max_length=100)
    url = models.CharField("URL", max_length=2000)
    events = models.JSONField()
    enabled = models.BooleanField(
        default=True, help_text="While this is off, new events are not kept for it, and waiting ones are held."
    )
    allow_private = models.BooleanField(
        "allow private addresses",
        default=False,
        help_text="Lets the URL lead into your own network: to private, loopback, link-local and metadata addresses.",
    )
    backlog_limit = models.PositiveIntegerField(
        default=1_000_000,
        validators=[MinValueValidator(1), MaxValueValidator(100_000_000)],
        help_text="An event that is still waiting is given up once this many newer ones have come.",
    )
    secret = models.TextField(editable=False, help_text="Encrypted.")
    serial = models.BigIntegerField(default=0, editable=False, help_text="That of its latest call.")
    given_up = models.BigIntegerField(default=0, editable=False)
    succeeded_at = models.DateTimeField(null=True, editable=False)
    failing_since = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "webhook"

    def __str__(self) -> str:
        return self.name


class WebhookParcel(models.Model):
    """What one statement changed, as a trigger noted it. It has a row of the same id in the waiting room."""

    id = models.UUIDField(primary_key=True)
    kind = models.TextField(help_text="delivery or consent.")
    changes = models.TextField(help_text="JSON: each delivery's id, status and reason, or each consent change's id.")
    at = models.DateTimeField()

    class Meta:
        default_permissions = ()


class WebhookCall(models.Model):
    """One event that one endpoint has yet to take."""

    endpoint = models.ForeignKey(WebhookEndpoint, models.CASCADE, related_name="calls", db_index=False)
    serial = models.BigIntegerField()
    webhook_id = models.UUIDField()
    event = models.TextField()
    user_id = models.TextField(null=True, db_collation="C")
    body = models.TextField()
    attempts = models.SmallIntegerField(db_default=0)
    created_at = models.DateTimeField(db_default=Now())
    due_at = models.DateTimeField(db_default=Now())

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["endpoint", "serial"], name="notifier_call_serial"),
            models.Index(fields=["endpoint", "due_at", "serial"], name="notifier_call_due"),
            models.Index(fields=["user_id"], name="notifier_call_person"),
        ]


class WebhookFailure(models.Model):
    endpoint = models.ForeignKey(WebhookEndpoint, models.CASCADE, related_name="failures")
    at = models.DateTimeField(db_default=Now())
    event = models.TextField(help_text="Empty when it is about many.")
    attempt = models.SmallIntegerField(null=True)
    detail = models.TextField()

    class Meta:
        default_permissions = ()
