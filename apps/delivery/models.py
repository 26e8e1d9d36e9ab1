from django.db import models
from django.db.models.functions import Now

from apps.history.models import Delivery


class Waiting(models.Model):
    """Unfinished work, and nothing else: a notification to plan, a delivery to send or receipts to apply,
    under that one's id.
    """

    id = models.UUIDField(primary_key=True)
    track = models.TextField(db_collation="C")
    due_at = models.DateTimeField(help_text="While there is a lease, when that runs out.")
    lease = models.BigIntegerField(null=True, help_text="Set from just before a request until its result is stored.")
    overdue = models.BooleanField(db_default=False, help_text="The lease ran out, and its holder has a last chance.")
    provider = models.TextField(
        null=True, help_text="Who has the request under lease, is in doubt, or has just refused."
    )
    tried_at = models.DateTimeField(null=True, help_text="When its last request was about to start.")
    doubted_at = models.DateTimeField(null=True, help_text="Since when it has been waiting for evidence of that.")
    tries = models.IntegerField(db_default=0, help_text="Setbacks of any kind. The waits grow with them.")
    attempts = models.SmallIntegerField(db_default=0, help_text="Setbacks that count toward giving up.")
    doubts = models.SmallIntegerField(db_default=0, help_text="How often it was sent again without evidence.")
    held_by = models.TextField(null=True, help_text="What may make it due early: a pause's end, or its chain.")
    secrets = models.TextField(null=True, help_text="Secret params, encrypted. They are stored nowhere else.")

    class Meta:
        indexes = [
            models.Index(fields=["track", "due_at"], name="notifier_waiting_due"),
            models.Index(fields=["held_by"], name="notifier_waiting_held", condition=models.Q(held_by__isnull=False)),
        ]


class DeadLetter(models.Model):
    """A delivery that we gave up on, although nothing was wrong with it."""

    delivery = models.OneToOneField(Delivery, models.DO_NOTHING, primary_key=True, db_constraint=False)
    created_at = models.DateTimeField(db_default=Now())
    announced = models.BooleanField(db_default=False, help_text="Whether the dead-letter exchange has been told.")

    class Meta:
        indexes = [models.Index(fields=["delivery"], name="notifier_dead_untold", condition=models.Q(announced=False))]


class Pause(models.Model):
    class Kind(models.TextChoices):
        PROVIDER = "provider"
        TEMPLATE = "template"
        LANE = "lane"
        CAMPAIGN = "campaign"

    kind = models.CharField(max_length=8, choices=Kind)
    name = models.TextField()
    ending = models.BooleanField(db_default=False)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "name"], name="notifier_pause_once")]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class ReceiptMark(models.Model):
    """How far a provider's receipts have come. Past this, silence about a message means something."""

    provider = models.TextField(primary_key=True)
    latest_send = models.DateTimeField(help_text="The latest send that a receipt was about.")
    heard_at = models.DateTimeField(help_text="When the latest receipt arrived.")


class Usage(models.Model):
    """What was lately sent to one person under one cap or cooldown."""

    pk = models.CompositePrimaryKey("user_id", "key")
    user_id = models.TextField(db_collation="C")
    key = models.TextField(db_collation="C")
    version = models.IntegerField()
    sends = models.TextField(help_text="JSON: pairs of a delivery's id and a time.")
    needed_until = models.DateTimeField()
