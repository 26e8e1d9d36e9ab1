from functools import cached_property
from typing import TYPE_CHECKING

import orjson
from django.db import models

from apps.campaigns.imports import models as imports  # noqa: F401
from apps.catalog import versions
from apps.catalog.definition import Definition
from apps.history.models import TimeOrdered

if TYPE_CHECKING:
    from apps.campaigns.plans import Plan


class Campaign(TimeOrdered):
    """One request for many people. While it has work to do, it has a row of the same id in the waiting room."""

    class Status(models.TextChoices):
        DRAFT = "draft"
        SCHEDULED = "scheduled"
        RUNNING = "running"
        PAUSED = "paused"
        FINISHED = "finished"
        CANCELLED = "cancelled"

    name = models.TextField()
    topic = models.TextField(default="", db_collation="C", help_text="Only for a topic send.")
    event_id = models.TextField(null=True, db_collation="C")
    cancel_key = models.TextField(null=True, db_collation="C")
    request = models.TextField(help_text="JSON: its plan, with params in the caller's key order.")
    version_ids = models.JSONField(help_text="One for each variant. Starting fixes them.")
    priority = models.TextField()
    seed = models.UUIDField(help_text="Decides who gets which variant. Its runs and its resend share it.")
    status = models.TextField(choices=Status, default=Status.DRAFT)
    series = models.ForeignKey("self", models.CASCADE, null=True, related_name="runs")
    resend_of = models.OneToOneField("self", models.CASCADE, null=True, related_name="resend")
    next_at = models.DateTimeField(null=True, help_text="Its start, its next run, or its next time zone's turn.")
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    as_of = models.DateTimeField(null=True, help_text="When this pass over the audience began.")
    cursor = models.TextField(default="", help_text="How far that pass, or cancelling, has come.")
    fanned_out = models.BooleanField(default=False)
    people = models.BigIntegerField(default=0, help_text="How many it has been fanned out to.")
    expected = models.BigIntegerField(null=True, help_text="The size of its audience soon after it began.")
    window = models.IntegerField(default=0, help_text="How far it may run ahead of the senders.")
    fed_at = models.FloatField(default=0)

    class Meta:
        permissions = [("start_campaign", "Can start campaign"), ("export_campaign", "Can export campaign results")]
        constraints = [models.UniqueConstraint(fields=["topic", "event_id"], name="notifier_campaign_once")]
        indexes = [
            models.Index(
                fields=["cancel_key"], name="notifier_campaign_cancel", condition=models.Q(cancel_key__isnull=False)
            ),
            models.Index(fields=["id"], name="notifier_campaign_listed", condition=models.Q(topic="", series=None)),
        ]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def plan(self) -> "Plan":
        from apps.campaigns.plans import Plan

        return Plan.model_validate(orjson.loads(self.request))

    @property
    def templates(self) -> list[Definition]:
        """One for each variant."""
        found = versions.load(self.version_ids)
        return [found[version_id] for version_id in self.version_ids]

    def save_progress(self) -> None:
        """Leaves out what was asked for, which can run to megabytes."""
        self.save(update_fields=[f.name for f in self._meta.fields if f.name not in ("id", "request")])

    @property
    def has_ended(self) -> bool:
        return self.status in (self.Status.FINISHED, self.Status.CANCELLED)


class Chunk(models.Model):
    """Some of a campaign's people, chosen and waiting to be planned."""

    id = models.UUIDField(primary_key=True)
    campaign = models.ForeignKey(Campaign, models.CASCADE, related_name="chunks", db_constraint=False)
    user_ids = models.TextField(help_text="JSON.")
    size = models.IntegerField()
