"""How many of an audience a template would get to, by the same rule that decides each delivery."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from django.db.models import QuerySet

from apps.catalog.definition import Definition
from apps.recipients import consent
from apps.recipients.models import Recipient
from apps.recipients.people import Facts, Person, load
from apps.routing.plans import Request
from notifier.vocabulary import Channel

EXACT_UP_TO = 5000


class _Fate(IntEnum):
    """On several channels or devices, a person has the first that applies on any."""

    REACHED = 0
    EXCLUDED = 1
    NO_ADDRESS = 2


@dataclass(frozen=True)
class Split:
    """The three add up to the audience."""

    reached: int
    excluded: int
    """They have a usable address, and consent says no."""
    no_address: int
    """They have none, or it is blocked, or outside NOTIFIER_ALLOWED_RECIPIENTS."""


@dataclass(frozen=True)
class Reach(Split):
    people: int
    """Always exact."""
    channels: dict[Channel, Split]
    estimated: bool


def reach(people: QuerySet[Recipient], template: Definition, channels: Sequence[Channel] | None = None) -> Reach:
    """Quiet hours, caps and cooldowns depend on when it is sent, and are not counted."""
    channels = channels or template.channels
    sample = list(people.order_by("?").values_list("pk", flat=True)[:EXACT_UP_TO])
    total = len(sample) if len(sample) < EXACT_UP_TO else max(people.count(), EXACT_UP_TO)
    facts = load(sample, channels)
    fates = {
        channel: [_fate(person, template, channel, facts) for person in facts.people.values()] for channel in channels
    }
    return Reach(
        *_scaled([min(own) for own in zip(*fates.values(), strict=True)], total),
        people=total,
        channels={channel: Split(*_scaled(found, total)) for channel, found in fates.items()},
        estimated=total > len(sample),
    )


def _fate(person: Person, template: Definition, channel: Channel, facts: Facts) -> _Fate:
    request = Request(template, {}, "", person.user_id, template.priority, None, False)
    verdicts = [consent.decide(candidate, facts, None) for candidate, _ in request.candidates(person, channel)]
    if None in verdicts:
        return _Fate.REACHED
    unwanted = any(verdict and verdict.reason in ("opted_out", "muted") for verdict in verdicts)
    return _Fate.EXCLUDED if unwanted else _Fate.NO_ADDRESS


def _scaled(sample: list[_Fate], total: int) -> tuple[int, int, int]:
    counts, factor = Counter(sample), total / (len(sample) or 1)
    reached = round(counts[_Fate.REACHED] * factor)
    addressed = round((counts[_Fate.REACHED] + counts[_Fate.EXCLUDED]) * factor)
    return reached, addressed - reached, total - addressed
