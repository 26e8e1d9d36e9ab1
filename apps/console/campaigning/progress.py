"""How far a started campaign has come, and how it has fared."""

from copy import copy
from datetime import timedelta
from typing import Any

from django.core.cache import cache
from django.db.models import Sum
from django.utils import timezone

from apps.campaigns import choosing, results
from apps.campaigns.models import Campaign
from apps.console import outcomes
from apps.recipients.browsing import moment

RUNS_LISTED = 10
OVERDUE_AFTER = timedelta(seconds=30)
COUNT_KEPT_SECONDS = 600


def describe(campaign: Campaign) -> dict[str, Any]:
    fared, repeat = results.results(campaign), campaign.plan.repeat
    times = {"Started": campaign.started_at, "Next run" if repeat else "Next sends": campaign.next_at}
    times["Ended"] = campaign.ended_at
    runs = campaign.runs.defer("request").order_by("-pk")[:RUNS_LISTED] if repeat else ()
    return {
        "percent": percent(campaign, fared.counts),
        "people": campaign.runs.aggregate(all=Sum("people", default=0))["all"] if repeat else campaign.people,
        "expected": _expected(campaign),
        "times": [(label, moment(at)) for label, at in times.items() if at],
        "counts": [(status, label, fared.counts[status]) for status, label in outcomes.STATUSES.items()],
        "reasons": [
            (label, outcomes.why(*key), count)
            for status, label in outcomes.STATUSES.items()
            for key, count in fared.reasons.most_common()
            if key[0] == status != "delivered" and count
        ],
        "failed": fared.counts["failed"],
        "waiting": fared.counts["queued"],
        "stalled": _is_overdue(campaign),
        "variants": [(variant, _figures(variant)) for variant in fared.variants],
        "runs": [(run, moment(run.created_at)) for run in runs],
    }


def percent(campaign: Campaign, counts: dict[str, int]) -> int:
    """The share of people whose turn has come, times the share of their messages that no longer wait."""
    if campaign.status == Campaign.Status.FINISHED:
        return 100
    expected, total = _expected(campaign), sum(counts.values())
    if not (expected and total):
        return 0
    return min(100 * campaign.people * (total - counts["queued"]) // (expected * total), 99)


def _expected(campaign: Campaign) -> int | None:
    """An audience that is chosen in one step is never counted, and any other can change after its count."""
    if campaign.fanned_out and not campaign.plan.local_time:
        return campaign.people
    expected = campaign.expected
    if expected is None and campaign.people:
        expected = cache.get_or_set(f"notifier:audience:{campaign.pk}", lambda: _count(campaign), COUNT_KEPT_SECONDS)
    return expected and max(expected, campaign.people)


def _count(campaign: Campaign) -> int:
    """Workers count at a campaign's second step, which a low rate, a pause or the next time zone puts off."""
    counted = copy(campaign)
    counted.as_of = campaign.as_of or campaign.started_at
    return choosing.size(counted)


def _is_overdue(campaign: Campaign) -> bool:
    due = campaign.next_at if campaign.status in (Campaign.Status.SCHEDULED, Campaign.Status.RUNNING) else None
    return due is not None and timezone.now() - due > OVERDUE_AFTER


def _figures(variant: results.VariantResult) -> list[tuple[int, float]]:
    """Each with its percentage of those sent."""
    counts = (variant.delivered, variant.opened, variant.clicked, variant.unsubscribed)
    return [(count, 100 * count / variant.sent if variant.sent else 0) for count in counts]
