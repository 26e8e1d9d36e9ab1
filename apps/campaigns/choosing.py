"""Picks a campaign's next people, in an order in which nobody comes twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.campaigns import timing
from apps.campaigns.models import Campaign
from apps.delivery.models import DeadLetter
from apps.history.models import Delivery, Notification
from apps.recipients.models import Location, Recipient, StaffAction
from notifier import sql

SCAN = 5000
"""How many notifications a resend looks through in one turn."""

_SORTING = """
    SELECT set_config('enable_sort', %(allowed)s, true), set_config('max_parallel_workers_per_gather', '0', true)
"""
_ROWS = "SELECT reltuples FROM pg_class WHERE oid = %(table)s::regclass"


def next_people(campaign: Campaign, count: int) -> tuple[list[str], bool]:
    """At most `count`, and whether this pass is over. Moves the campaign's cursor past them."""
    if campaign.resend_of_id:
        return _next_failures(campaign, count)
    with sql.free_planner() if _is_small_area(campaign, count) else _walking():
        found = list(_this_pass(campaign).order_by("pk").values_list("pk", flat=True)[:count])
    campaign.cursor = found[-1] if found else campaign.cursor
    return found, len(found) < count


def size(campaign: Campaign) -> int:
    return (failures(campaign.resend_of_id) if campaign.resend_of_id else _audience(campaign)).count()


def next_pass_at(campaign: Campaign) -> datetime | None:
    """For a local time: when it comes for the first of those who are left. Call it once no chunk is waiting."""
    if not campaign.plan.local_time:
        return None
    moments = timing.moments_of(campaign.plan.local_time)
    # Were it to go back for those who joined in a zone that has had its turn, a growing audience would never end.
    to_come = [zone for zone, moment in moments.items() if campaign.as_of and moment > campaign.as_of]
    left = _audience(campaign).filter(timezone__in=to_come).exclude(_was_sent(campaign))
    return min((moments[zone] for zone in left.values_list("timezone", flat=True).distinct()), default=None)


def event_id(campaign: Campaign) -> str | None:
    """People can change zones between passes, so each pass looks up by this who has had theirs."""
    return f"campaign-{campaign.pk}" if campaign.plan.local_time else None


def failures(campaign_id: UUID) -> QuerySet[Notification]:
    """Those of which something failed, and nothing did or may yet arrive."""
    own = Delivery.objects.filter(notification=OuterRef("pk"))
    hope = Q(status__in=("queued", "sent", "delivered")) | Q(reason="outcome_unknown")
    by_support = StaffAction.objects.filter(
        user_id=OuterRef("user_id"), notification_id=OuterRef("pk"), kind=StaffAction.Kind.RESEND
    )
    return Notification.objects.filter(
        Exists(own.filter(status="failed")),
        ~Exists(own.filter(hope)),
        ~Exists(by_support),
        campaign_id=campaign_id,
        cancelled=False,
    )


def _next_failures(campaign: Campaign, count: int) -> tuple[list[str], bool]:
    assert campaign.resend_of_id
    rest = Notification.objects.filter(campaign_id=campaign.resend_of_id, pk__gt=campaign.cursor or UUID(int=0))
    with _walking():
        scanned = list(rest.order_by("pk").values_list("pk", flat=True)[:SCAN])
    suspects = Delivery.objects.filter(notification__in=scanned, status="failed").values_list("notification", flat=True)
    taken = sorted(set(suspects))[:count]
    full = len(taken) == count
    if scanned:
        campaign.cursor = str(taken[-1] if full else scanned[-1])
    failed = failures(campaign.resend_of_id).filter(pk__in=taken)
    # Replaying these as well would tell people twice. This waits for a replay that is under way, so look again after.
    DeadLetter.objects.filter(delivery__notification__in=list(failed.values_list("pk", flat=True))).delete()
    return list(failed.values_list("user_id", flat=True)), not full and len(scanned) < SCAN


def _is_small_area(campaign: Campaign, count: int) -> bool:
    """Whether reading the whole area through its cells costs less than walking past everybody else to the next few."""
    if not campaign.plan.audience.area:
        return False
    [(located,)] = sql.run(_ROWS, {"table": Location._meta.db_table})
    return campaign.expected is None or campaign.expected**2 < count * float(located)


@contextmanager
def _walking() -> Iterator[None]:
    """Within `sql.batch`. Misled by a new topic or new locations, the planner would sort all the rest for each page."""
    sql.run(_SORTING, {"allowed": "off"})
    yield
    sql.run(_SORTING, {"allowed": "on"})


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
