"""A campaign's results as CSV: a row for each delivery, and one for each person who has none yet."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from uuid import UUID

from apps.campaigns import results
from apps.campaigns.imports import cells
from apps.campaigns.models import Campaign
from apps.catalog import versions
from apps.history import reports
from apps.history.content import origin
from apps.history.ids import time_of
from apps.history.models import Delivery, Notification
from apps.recipients.models import ConsentChange
from notifier.results import ChannelResult
from notifier.vocabulary import ADDRESSED

PAGE = 1000
COLUMNS = (
    *("user_id", "template", "channel", "address", "status", "reason", "detail", "unsubscribed"),
    *("planned_at", "sent_at", "delivered_at", "opened_at", "clicked_at"),
)


def as_csv(campaign: Campaign) -> Iterator[str]:
    """A page at a time. A repeating campaign's runs follow one another."""
    yield cells.BOM + cells.as_csv([COLUMNS])
    for run_id in results.run_ids(campaign).order_by("pk"):
        own = Notification.objects.filter(campaign_id=run_id).only("user_id", "version", "scheduled_for").order_by("pk")
        after = UUID(int=0)
        while page := list(own.filter(pk__gt=after)[:PAGE]):
            yield cells.as_csv(_rows(run_id, page))
            after = page[-1].pk


def _rows(run_id: UUID, page: Sequence[Notification]) -> Iterator[list[str]]:
    told = reports.reports(page)
    templates = versions.load(notification.version_id for notification in page)
    addressed = [one.delivery_id for report in told for one in report.channel_results if one.channel in ADDRESSED]
    addresses = dict(Delivery.objects.filter(pk__in=addressed).values_list("pk", "address"))
    opt_outs = ConsentChange.objects.filter(
        user_id__in=[notification.user_id for notification in page],
        origin__in=[origin(run_id, version_id) for version_id in templates],
    )
    left = set(opt_outs.values_list("user_id", flat=True))
    for notification, report in zip(page, told, strict=True):
        user_id = notification.user_id
        person, unsubscribed = [user_id, templates[notification.version_id].key], "yes" if user_id in left else "no"
        planned = _stamp(time_of(notification.pk))
        for one in report.channel_results:
            outcome = [addresses.get(UUID(one.delivery_id), ""), one.status, one.reason or "", one.detail or ""]
            yield [*person, one.channel, *outcome, unsubscribed, planned, *_stamps(one)]
        if not report.channel_results:
            yield [*person, "", "", report.status, report.reason or "", "", unsubscribed, planned, "", "", "", ""]


def _stamps(one: ChannelResult) -> list[str]:
    return [_stamp(at) if at else "" for at in (one.sent_at, one.delivered_at, one.opened_at, one.clicked_at)]


def _stamp(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
