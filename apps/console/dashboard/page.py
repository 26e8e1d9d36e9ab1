"""Gathers the parts of the dashboard that a viewer may see."""

import json
from collections.abc import Iterable
from datetime import UTC, timedelta
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest
from django.utils import timezone

from apps.catalog.models import Template
from apps.console.dashboard import health
from apps.console.dashboard.traffic import PERIODS, Traffic, traffic
from apps.console.outcomes import STATUSES
from apps.delivery import dead_letters, lanes, pauses
from apps.delivery.models import Pause
from apps.providers.base import Provider
from apps.providers.configuration import configured
from notifier.vocabulary import ADDRESSED, CHANNEL_NAMES, PRIORITIES

PARTS = {
    "search": "notifier_history.view_delivery",
    "traffic": "notifier_console.view_dashboard",
    "operations": "notifier_delivery.view_pause",
    "dead_letters": "notifier_delivery.view_deadletter",
}
_SERIES = STATUSES | {"sent": "Sent, not confirmed"}
_COLOURS = {
    "delivered": "#16a34a",
    "sent": "#38bdf8",
    "queued": "#a78bfa",
    "failed": "#dc2626",
    "suppressed": "#9ca3af",
}
_GREY = "#8b93a1"
_CHART_OPTIONS = {
    "animation": False,
    "maintainAspectRatio": False,
    "interaction": {"mode": "index", "intersect": False},
    "datasets": {"bar": {"maxBarThickness": 48}},
    "plugins": {"legend": {"position": "bottom", "labels": {"color": _GREY, "boxWidth": 12}}},
    "scales": {
        "x": {"stacked": True, "grid": {"display": False}, "ticks": {"color": _GREY, "maxRotation": 0}},
        "y": {"stacked": True, "ticks": {"color": _GREY, "precision": 0, "maxTicksLimit": 5}},
    },
}


def allowed(request: HttpRequest) -> set[str]:
    return {part for part, permission in PARTS.items() if request.user.has_perm(permission)}


def context(request: HttpRequest) -> dict[str, Any]:
    parts = allowed(request)
    page: dict[str, Any] = {"title": "Dashboard", "parts": parts}
    providers: list[Provider[Any]] = []
    try:
        providers = configured()
    except ImproperlyConfigured as error:
        page["providers_problem"] = str(error)
    if "traffic" in parts:
        days = next((days for days in PERIODS if str(days) == request.GET.get("days")), 1)
        # Push is confirmed by the app, whatever its provider does.
        known = {provider.name: provider.gives_receipts for provider in providers if provider.channel in ADDRESSED}
        found = traffic(days, timezone.now(), known)
        page |= {"days": days, "periods": PERIODS, "traffic": found, "chart": _chart(found)}
        page["channels"] = [(channel, CHANNEL_NAMES[channel], figures) for channel, figures in found.channels]
    if "operations" in parts:
        page |= _operations(providers)
    if "dead_letters" in parts:
        page["dead_letters"] = dead_letters.how_many()
    return page


def _operations(providers: list[Provider[Any]]) -> dict[str, Any]:
    in_force = list(Pause.objects.filter(kind__in=pauses.BY_OPERATORS).order_by("pk"))
    paused = {(pause.kind, pause.name) for pause in in_force}
    since = timezone.now().astimezone(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=1)
    pausable: dict[str, Iterable[str]] = {
        "lane": lanes.SENDING,
        "template": Template.objects.order_by("key").values_list("key", flat=True),
    }
    return {
        "priorities": PRIORITIES,
        "lanes": health.lane_table(paused),
        "providers": health.provider_table(providers, paused, since),
        "outcomes_since": since,
        "pauses": in_force,
        "paused_campaigns": Pause.objects.filter(kind=Pause.Kind.CAMPAIGN).count(),
        "pausable": {kind: [name for name in names if (kind, name) not in paused] for kind, names in pausable.items()},
    }


def _chart(found: Traffic) -> dict[str, str]:
    datasets = [
        {"label": label, "backgroundColor": _COLOURS[status], "data": found.series[status]}
        for status, label in _SERIES.items()
    ]
    return {"data": json.dumps({"labels": found.labels, "datasets": datasets}), "options": json.dumps(_CHART_OPTIONS)}
