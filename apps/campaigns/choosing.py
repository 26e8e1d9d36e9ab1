"""Picks a campaign's next people, in an order in which nobody comes twice."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.campaigns import timing
from apps.campaigns.models import Campaign
from apps.delivery.models import DeadLetter
from apps.history.models import Delivery, Notification
from apps.recipients.models import Recipient


def next_people(campaign: Campaign, count: int) -> list[str]:
    """Moves the campaign's cursor past them. Fewer than were asked for means that this pass is over."""
    if campaign.resend_of_id:
        return _next_failures(campaign, count)
    found = list(_this_pass(campaign).order_by("pk").values_list("pk", flat=True)[:count])
    campaign.cursor = found[-1] if found else campaign.cursor
    return found


def size(campaign: Campaign) -> int:
    return (failures(campaign.resend_of_id) if campaign.resend_of_id else _audience(campaign)).count()


def next_pass_at(campaign: Campaign) -> datetime | None:
    """For a local time: when it comes for the first of those who are left. Call it once no chunk is waiting."""
    if not campaign.plan.local_time:
        return None
    moments = timing.moments_of(campaign.plan.local_time)
    zones = _audience(campaign).exclude(_was_sent(campaign)).values_list("timezone", flat=True).distinct()
    return min((moments[zone] for zone in zones if zone in moments), default=None)


def event_id(campaign: Campaign) -> str | None:
    """People can change zones between passes, so each pass looks up by this who has had theirs."""
    return f"campaign-{campaign.pk}" if campaign.plan.local_time else None


def failures(campaign_id: UUID) -> QuerySet[Notification]:
    """Those of which something failed, and nothing did or may yet arrive."""
    own = Delivery.objects.filter(notification=OuterRef("pk"))
    hope = Q(status__in=("queued", "sent", "delivered")) | Q(reason="outcome_unknown")
    return Notification.objects.filter(
        Exists(own.filter(status="failed")), ~Exists(own.filter(hope)), campaign_id=campaign_id, cancelled=False
    )


def _next_failures(campaign: Campaign, count: int) -> list[str]:
    assert campaign.resend_of_id
    failed = failures(campaign.resend_of_id)
    ids = list(failed.filter(pk__gt=campaign.cursor or UUID(int=0)).order_by("pk").values_list("pk", flat=True)[:count])
    campaign.cursor = str(ids[-1]) if ids else campaign.cursor
    # Replaying these as well would tell people twice.
    DeadLetter.objects.filter(delivery__notification__in=ids).delete()
    return list(Notification.objects.filter(pk__in=ids).values_list("user_id", flat=True))


def _audience(campaign: Campaign, after: str = "") -> QuerySet[Recipient]:
    assert campaign.as_of
    return campaign.plan.audience.people(campaign.as_of, after).exclude(pk__in=campaign.plan.exclude or ())


def _this_pass(campaign: Campaign) -> QuerySet[Recipient]:
    people = _audience(campaign, campaign.cursor)
    if not (campaign.plan.local_time and campaign.as_of):
        return people
    due = [zone for zone, moment in timing.moments_of(campaign.plan.local_time).items() if moment <= campaign.as_of]
    return people.filter(timezone__in=due).exclude(_was_sent(campaign))


def _was_sent(campaign: Campaign) -> Any:
    return Exists(Notification.objects.filter(user_id=OuterRef("pk"), event_id=event_id(campaign)))
