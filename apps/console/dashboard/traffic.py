"""Volume and rates, from the roll-ups."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.db.models import Q
from django.utils import dateformat

from apps.catalog.models import Version
from apps.history import tallies
from apps.history.status import BEST_FIRST
from notifier.vocabulary import CHANNEL_NAMES

PERIODS = {1: "Last 24 hours", 7: "Last 7 days", 30: "Last 30 days"}
TEMPLATES_SHOWN = 25
_TRIED = ("sent", "delivered", "failed")


@dataclass
class Rate:
    part: int = 0
    whole: int = 0

    def __str__(self) -> str:
        """Rounded down, so that only all is 100%, and only none is 0%."""
        tenths = self.part * 1000 // self.whole
        return "<0.1%" if self.part and not tenths else f"{tenths / 10:g}%"


@dataclass
class Figures:
    statuses: Counter[str] = field(default_factory=Counter)
    delivered: Rate = field(default_factory=Rate)
    opened: Rate = field(default_factory=Rate)

    @property
    def total(self) -> int:
        return self.statuses.total()

    @property
    def counts(self) -> dict[str, int]:
        by = self.statuses
        ended = {status: by[status] for status in ("queued", "failed", "suppressed")}
        return {"total": self.total, "sent": by["sent"] + by["delivered"], **ended}


class Traffic(NamedTuple):
    since: datetime
    overall: Figures
    channels: list[tuple[str, Figures]]
    templates: list[tuple[str, Figures]]
    more_templates: int
    labels: list[str]
    series: dict[str, list[int]]


def traffic(days: int, now: datetime, gives_receipts: Mapping[str, bool]) -> Traffic:
    """`gives_receipts` names the providers of which that is known. Others have a rate once any receipt has come."""
    step, steps = (timedelta(hours=1), 24) if days == 1 else (timedelta(days=1), days)
    current = now.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    since = (current if days == 1 else current.replace(hour=0)) - step * (steps - 1)
    period = Q(hour__gte=since, hour__lte=current)

    series: dict[str, list[int]] = {status: [0] * steps for status in BEST_FIRST}
    for (hour, status), counts in tallies.count(period, "hour", "status").items():
        series[status][(hour - since) // step] += counts.deliveries

    found = tallies.count(period, "version_id", "channel", "provider", "status")
    keys = dict(Version.objects.filter(pk__in={key[0] for key in found}).values_list("pk", "template__key"))
    confirming = {(channel, provider) for _, channel, provider, status in found if status == "delivered"}
    tracking = {(channel, provider) for (_, channel, provider, _), counts in found.items() if counts.opened}
    overall = Figures()
    channels: dict[str, Figures] = defaultdict(Figures)
    templates: dict[str, Figures] = defaultdict(Figures)
    for (version, channel, provider, status), counts in found.items():
        rated = gives_receipts.get(provider, (channel, provider) in confirming)
        for figures in (overall, channels[channel], templates[keys.get(version, "")]):
            figures.statuses[status] += counts.deliveries
            if rated and status in _TRIED:
                figures.delivered.whole += counts.deliveries
            if rated and status == "delivered":
                figures.delivered.part += counts.deliveries
                if (channel, provider) in tracking:
                    figures.opened.whole += counts.deliveries
                    figures.opened.part += counts.opened

    busiest = sorted(templates.items(), key=lambda item: (-item[1].total, item[0]))
    return Traffic(
        since,
        overall,
        [(channel, channels[channel]) for channel in CHANNEL_NAMES if channel in channels],
        busiest[:TEMPLATES_SHOWN],
        len(busiest[TEMPLATES_SHOWN:]),
        [dateformat.format(since + step * index, "H:i" if days == 1 else "j M") for index in range(steps)],
        series,
    )
