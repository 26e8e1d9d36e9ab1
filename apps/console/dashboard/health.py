"""How lanes and providers are doing right now."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from django.db.models import Q

from apps.delivery import backlog, lanes
from apps.delivery.breakers import Breaker
from apps.history import tallies
from apps.providers.base import Provider
from notifier.conf import conf
from notifier.redis_link import link
from notifier.vocabulary import CHANNEL_NAMES, PRIORITIES

COUNTED = 1_000
LATE_SECONDS = 60
_NAMES = {lanes.PLAN: "Planning", **CHANNEL_NAMES}
_STAGES = dict.fromkeys(lanes.split(lane)[0] for lane in lanes.LANES if lanes.tracks_of(lane))
_POSITIONS = {"closed": ("Closed", "success"), "half-open": ("Probing", "warning"), "open": ("Open", "danger")}
_breaker = cache(Breaker)


class Lane(NamedTuple):
    name: str
    age: str
    depth: int
    more: bool
    late: bool
    paused: bool


class Health(NamedTuple):
    name: str
    channel: str
    breaker: str
    colour: str
    paused: bool
    accepted: int
    retrying: int
    failed: int


def lane_table(paused: Collection[tuple[str, str]]) -> dict[str, list[Lane | None]]:
    """A row for each stage, and a column for each priority."""
    cells = {
        name: Lane(name, _age(age), depth, depth == COUNTED, age >= LATE_SECONDS, ("lane", name) in paused)
        for name, (age, depth) in backlog.by_lane(COUNTED).items()
    }
    return {
        _NAMES.get(stage, stage.capitalize()): [cells.get(lanes.track(stage, priority)) for priority in PRIORITIES]
        for stage in _STAGES
    }


def provider_table(
    providers: Sequence[Provider[Any]], paused: Collection[tuple[str, str]], since: datetime
) -> list[Health]:
    recent: dict[str, Counter[str]] = defaultdict(Counter)
    for (name, status), counts in tallies.count(Q(hour__gte=since), "provider", "status").items():
        recent[name][status] = counts.deliveries
    return [
        Health(
            provider.name,
            CHANNEL_NAMES[provider.channel],
            *_position(provider.name),
            ("provider", provider.name) in paused,
            recent[provider.name]["sent"] + recent[provider.name]["delivered"],
            recent[provider.name]["queued"],
            recent[provider.name]["failed"],
        )
        for provider in providers
    ]


def _position(provider: str) -> tuple[str, str]:
    """Without Redis each worker has its own breaker, which this process cannot see."""
    position = _breaker(provider).position() if conf().redis_url else None
    return ("Unknown", "") if position is None or link().down else _POSITIONS[position]


def _age(seconds: float) -> str:
    for unit, length in (("days", timedelta(days=1)), ("h", timedelta(hours=1)), ("min", timedelta(minutes=1))):
        if (count := int(seconds // length.total_seconds())) >= 2:
            return f"{count} {unit}"
    return f"{seconds:.0f} s"
