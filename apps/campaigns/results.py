"""How a campaign has fared. A repeating one sums up its runs."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Count, Q, QuerySet

from apps.campaigns.models import Campaign
from apps.catalog import versions
from apps.history import tallies
from apps.history.content import origin
from apps.history.status import BEST_FIRST
from apps.recipients.models import ConsentChange


@dataclass
class VariantResult:
    """Counts of deliveries, but `unsubscribed` counts people."""

    template_id: str
    weight: int
    sent: int = 0
    """Those delivered included."""
    delivered: int = 0
    opened: int = 0
    clicked: int = 0
    unsubscribed: int = 0


@dataclass
class Results:
    variants: list[VariantResult]
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(BEST_FIRST, 0))
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By status and reason."""


def run_ids(campaign: Campaign) -> QuerySet[Campaign, UUID]:
    """Its own id and those of its runs."""
    return Campaign.objects.filter(Q(pk=campaign.pk) | Q(series=campaign)).values_list("pk", flat=True)


def results(campaign: Campaign) -> Results:
    pairs = zip(campaign.templates, campaign.plan.weighted, strict=True)
    variants = {template.key: VariantResult(template.key, variant.weight) for template, variant in pairs}
    found = Results(list(variants.values()))
    counted = tallies.count(Q(campaign_id__in=run_ids(campaign)), "campaign_id", "version_id", "status", "reason")
    templates = versions.load(key[1] for key in counted)
    origins = {}
    for (campaign_id, version_id, status, reason), counts in counted.items():
        found.counts[status] += counts.deliveries
        found.reasons[status, reason] += counts.deliveries
        key = templates[version_id].key
        variant = origins[origin(campaign_id, version_id)] = variants.get(key) or VariantResult(key, 0)
        variant.sent += counts.deliveries * (status in ("sent", "delivered"))
        variant.delivered += counts.deliveries * (status == "delivered")
        variant.opened += counts.opened
        variant.clicked += counts.clicked
    opt_outs = ConsentChange.objects.filter(origin__in=origins).exclude(origin="").values_list("origin")
    for source, people in opt_outs.annotate(people=Count("user_id", distinct=True)):
        origins[source].unsubscribed += people
    return found


def describe(campaign: Campaign) -> dict[str, Any]:
    fared = results(campaign)
    return {
        "id": campaign.pk,
        "name": campaign.name,
        "status": campaign.status,
        "counts": fared.counts,
        "people": campaign.people,
        "variants": fared.variants,
        "next_at": campaign.next_at,
        "started_at": campaign.started_at,
        "ended_at": campaign.ended_at,
        "runs": list(campaign.runs.order_by("-pk").values_list("pk", flat=True)[:100]),
    }
