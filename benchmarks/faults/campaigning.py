"""Campaigns that are fanned out all through the storm: one for each channel."""

from collections import Counter
from collections.abc import Iterator
from uuid import UUID

from apps.campaigns import drafting, lifecycle, results
from apps.campaigns.models import Campaign
from apps.campaigns.plans import Plan
from apps.history.models import Delivery, Notification
from apps.recipients import topics
from benchmarks.faults import traffic
from benchmarks.faults.shape import Shape
from benchmarks.faults.traffic import Message
from benchmarks.faults.vendors import when_postgres_is_up

SHARES = {"push": 0.1, "email": 0.04, "sms": 0.005}
"""Of the number that callers send."""


class Campaigns:
    def __init__(self, shape: Shape) -> None:
        self.audiences: dict[UUID, list[Message]] = {}
        for channel, share in SHARES.items():
            messages = traffic.offers(channel, max(int(shape.count * share), 1))  # type: ignore[arg-type]
            topics.add_known(channel, (message.user_id for message in messages))
            plan = Plan.model_validate(
                {
                    "name": channel,
                    "template_id": messages[0].request["template_id"],
                    "template_params": {"code": "SPRING"},
                    "audience": {"topic": channel},
                    "rate": len(messages) / shape.storm_seconds,
                }
            )
            self.audiences[drafting.create(plan)[0].pk] = messages

    def start(self) -> None:
        for id_ in self.audiences:
            lifecycle.start(id_)

    @when_postgres_is_up
    def pause_and_resume(self) -> None:
        for campaign in Campaign.objects.filter(status__in=("running", "paused"), fanned_out=False):
            lifecycle.pause(campaign.pk)
        for campaign in Campaign.objects.filter(status="paused"):
            lifecycle.resume(campaign.pk)

    def members(self) -> Iterator[tuple[str, Message, float]]:
        """Everybody who is owed a message: their notification's id, or a stand-in for a missing one, and since when."""
        for campaign in Campaign.objects.filter(pk__in=self.audiences):
            ids = dict(Notification.objects.filter(campaign_id=campaign.pk).values_list("user_id", "pk"))
            since = campaign.started_at.timestamp() if campaign.started_at else 0
            for message in self.audiences[campaign.pk]:
                yield str(ids.get(message.user_id, message.user_id)), message, since

    def report(self) -> list[str]:
        failures = []
        for campaign in Campaign.objects.filter(pk__in=self.audiences).order_by("pk"):
            counts = +Counter(results.results(campaign).counts)
            people = len(self.audiences[campaign.pk])
            print(f"The {campaign} campaign to {people:,}: {campaign.status}, {dict(counts)}")
            actual = Counter(Delivery.objects.filter(campaign_id=campaign.pk).values_list("status", flat=True))
            if campaign.status != "finished" or counts != actual or counts.total() != people:
                failures.append(f"The {campaign} campaign did not finish with one counted delivery a person")
        return failures
