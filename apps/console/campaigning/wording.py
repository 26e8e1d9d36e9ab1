"""A campaign's plan, in words."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from cronsim import CronSim
from django.utils import dateformat, timezone

from apps.campaigns import timing
from apps.campaigns.plans import Plan, Repeat
from apps.catalog.definition import Definition
from apps.recipients import quiet
from notifier.errors import Problem
from notifier.vocabulary import CHANNEL_NAMES

RUNS_SPELLED_OUT = 5

_LABELS = {
    "template_id": "Template",
    "variants": "Variants",
    "template_params": "Params",
    "audience": "Audience",
    "priority": "Priority",
    "locale": "Language",
    "expires_at": "Expiry",
    "exclude": "Exclusions",
    "collapse_key": "Collapse key",
    "cancel_key": "Cancel key",
}


def people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def sentence(problem: Problem) -> str:
    match problem.field.split("."):
        case ["template_params" | "audience" as part, *_, last] if not last.isdigit():
            return f"{_LABELS[part]}, {last}: {problem.message}"
        case [part, *_] if part:
            return f"{_LABELS.get(part, part.replace('_', ' ').capitalize())}: {problem.message}"
    return problem.message


def facts(plan: Plan, templates: Sequence[Definition]) -> list[tuple[str, list[str]]]:
    """Each is a label and its lines."""
    total = sum(variant.weight for variant in plan.weighted)
    shares = [f", to {100 * one.weight / total:.3g}%" if len(templates) > 1 else "" for one in plan.weighted]
    named = [f"{one.key}, version {one.number}{share}" for one, share in zip(templates, shares, strict=True)]
    channels = dict.fromkeys(plan.channels or [channel for template in templates for channel in template.channels])
    found = [
        ("Audience", [plan.audience.in_words()]),
        ("Variants" if len(templates) > 1 else "Template", named),
        ("Params", [f"{name}: {_value(value)}" for name, value in (plan.template_params or {}).items()]),
        ("Channels", [", ".join(CHANNEL_NAMES[channel] for channel in channels)]),
        ("When", when(plan)),
        ("Rate", [f"{plan.rate:,.10g} a second" if plan.rate else "As fast as the providers allow"]),
        *((label, [value]) for label, value in extras(plan).values()),
    ]
    return [(label, lines) for label, lines in found if lines]


def extras(plan: Plan) -> dict[str, tuple[str, str]]:
    """By field, the label and the value of each setting that only the API can give."""
    values = {
        "priority": plan.priority,
        "locale": plan.locale,
        "expires_at": plan.expires_at and _clock(plan.expires_at),
        "exclude": plan.exclude and people(len(set(plan.exclude))),
        "collapse_key": plan.collapse_key,
        "cancel_key": plan.cancel_key,
    }
    return {name: (_LABELS[name], str(value)) for name, value in values.items() if value}


def when(plan: Plan) -> list[str]:
    if plan.repeat:
        rule = repeats(plan.repeat, plan.scheduled_for)[0]
        return [rule, f"Not before {_clock(plan.scheduled_for)}"] if plan.scheduled_for else [rule]
    if plan.local_time:
        return [f"{plan.local_time:%a} {plan.local_time.day} {plan.local_time:%b %Y, %H:%M}, on each recipient’s clock"]
    return [_clock(plan.scheduled_for) if plan.scheduled_for else "As soon as it is started"]


def repeats(repeat: Repeat, not_before: datetime | None) -> list[str]:
    """The rule, then its next runs."""
    zone, now = quiet.zone(repeat.timezone or ""), timezone.now()
    lines, run = [f"{CronSim(repeat.cron, now).explain()}, {zone.key} time"], max(not_before or now, now)
    for _ in range(RUNS_SPELLED_OUT):
        if not (following := timing.next_run(repeat.cron, repeat.timezone, run)):
            break
        run = following
        lines.append(_clock(run.astimezone(zone)))
    return lines


def _clock(at: datetime) -> str:
    offset = f"{at:%z}"
    zone = f"UTC{offset[:3]}:{offset[3:5]}" if at.utcoffset() else "UTC"
    return f"{dateformat.format(at.replace(tzinfo=None), 'D j M Y, H:i')} {zone}"


def _value(value: Any) -> str:
    match value:
        case dict():
            return f"({', '.join(f'{name}: {_value(inner)}' for name, inner in value.items())})"
        case list():
            return ", ".join(map(_value, value))
        case bool():
            return "yes" if value else "no"
    return "not set" if value is None else str(value)
