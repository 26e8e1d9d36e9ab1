"""Who gets what. One function decides: when planning, again just before sending, and for `explain`."""

from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from apps.catalog.definition import Definition
from apps.recipients import quiet
from apps.recipients.addresses import address_key
from apps.recipients.models import Block
from apps.recipients.people import Facts, Person, Send
from notifier.conf import conf
from notifier.vocabulary import ADDRESSED, CHANNEL_NAMES, Channel, Priority

HOUR = 3600
_MISSING = {
    "email": "This person has no email address.",
    "sms": "This person has no phone number.",
    "push": "This person has no active device, or no longer has this one.",
}
_SPARE_TRANSACTIONAL = (Block.Reason.COMPLAINED, Block.Reason.UNSUBSCRIBED)


@dataclass(slots=True)
class Candidate:
    person: Person
    template: Definition
    category: str
    """The template's own, but for a summary that of the messages in it."""
    priority: Priority
    channel: Channel
    address: str
    notification_id: str
    collapse_key: str | None


class Verdict(NamedTuple):
    reason: str
    detail: str
    until: float | None = None
    """When the rule may let it go. None means never."""


class Limit(NamedTuple):
    """At most `most` notifications in any `seconds`, of those counted under `key` for a person."""

    key: str
    most: int
    seconds: int


UNDECIDED = ""
"""The reason while it depends on a request that has not been answered yet."""


def decide(candidate: Candidate, facts: Facts, now: float | None) -> Verdict | None:
    """The first rule that keeps this message from going now. Without `now`, only those that waiting cannot change."""
    if verdict := _unreachable(candidate, facts) or _unwanted(candidate, facts):
        return verdict
    if now is None:
        return None
    if (limit := cooldown_of(candidate)) and (verdict := _over(limit, candidate, facts, now)):
        if verdict.reason == UNDECIDED:
            return verdict
        return Verdict("cooldown", f"This person got one like it less than {limit.seconds} s before.")
    if verdict := _too_late_in_the_day(candidate, now):
        return verdict
    if limit := cap_of(candidate, facts):
        return _over(limit, candidate, facts, now)
    return None


def cooldown_of(candidate: Candidate) -> Limit | None:
    if seconds := candidate.template.cooldown:
        return Limit(f"{candidate.template.template_id} {candidate.collapse_key or ''}", 1, seconds)
    return None


def cap_of(candidate: Candidate, facts: Facts) -> Limit | None:
    if candidate.priority == "critical":
        return None
    most = facts.categories[candidate.category].caps.get(candidate.channel)
    if (own := candidate.person.preferences.get("hourly_caps")) and candidate.template.kind != "transactional":
        most = own.get(candidate.channel, most)
    return None if most is None else _cap(candidate.channel, candidate.category, most)


@lru_cache(maxsize=1024)
def _cap(channel: str, category: str, most: int) -> Limit:
    return Limit(f"{channel}/{category}", most, HOUR)


def _unreachable(candidate: Candidate, facts: Facts) -> Verdict | None:
    address = candidate.address
    if not address:
        return Verdict("no_address", _MISSING[candidate.channel])
    if (patterns := conf().allowed_recipients) and not _allowed(patterns, candidate):
        return Verdict("not_allowed", "This address is outside NOTIFIER_ALLOWED_RECIPIENTS.")
    if facts.blocks and candidate.channel in ADDRESSED:
        for block in facts.blocks.get(address_key(address), ()):
            if block.reason not in _SPARE_TRANSACTIONAL or candidate.template.kind != "transactional":
                since = datetime.fromtimestamp(block.since, UTC)
                label = Block.Reason(block.reason).label
                return Verdict("address_blocked", f"{address} {label} (blocked since {since.day} {since:%B %Y}).")
    return None


def _allowed(patterns: tuple[str, ...], candidate: Candidate) -> bool:
    """Nobody knows a device token by heart, so `user:ID` stands for that person's devices and inbox."""
    names = [candidate.address, *([] if candidate.channel in ADDRESSED else [f"user:{candidate.person.user_id}"])]
    return any(fnmatchcase(name.lower(), pattern.lower()) for name in names for pattern in patterns)


def _unwanted(candidate: Candidate, facts: Facts) -> Verdict | None:
    if candidate.priority == "critical":
        return None
    template, category, channel = candidate.template, candidate.category, candidate.channel
    chosen = None
    if preferences := candidate.person.preferences:
        if template.key in preferences.get("muted_templates", ()):
            return Verdict("muted", f"This person muted {template.key}.")
        chosen = preferences.get("categories", {}).get(category, {}).get(channel)
        if chosen is False:
            return Verdict("opted_out", f"This person turned off {CHANNEL_NAMES[channel]} for {category}.")
        if preferences.get("opted_out") and template.kind != "transactional":
            return Verdict("opted_out", "This person opted out of all but transactional messages.")
    if chosen is None and not facts.categories[category].defaults[channel]:
        return Verdict("opted_out", f"{CHANNEL_NAMES[channel]} for {category} is off until a person opts in.")
    return None


def _too_late_in_the_day(candidate: Candidate, now: float) -> Verdict | None:
    person, kind = candidate.person, candidate.template.kind
    own = person.preferences.get("quiet_hours")
    advert = kind == "marketing" and candidate.channel == "sms"
    if not (own or advert) or candidate.channel not in ("push", "sms") or candidate.priority == "critical":
        return None
    if kind == "transactional" and candidate.priority == "high":
        return None
    hours = [quiet.hours(own["start"], own["end"])] if own else []
    zone = quiet.zone(person.timezone)
    until = quiet.ends(now, zone, [*hours, quiet.NO_ADVERTS] if advert else hours)
    if until == now:
        return None
    whose = (
        "their quiet hours" if quiet.ends(now, zone, hours) > now else "the night, when marketing texts are not sent"
    )
    return Verdict("quiet_hours", f"Held through {whose}, until {datetime.fromtimestamp(until, zone):%H:%M %Z}.", until)


def _over(limit: Limit, candidate: Candidate, facts: Facts, now: float) -> Verdict | None:
    """A notification counts once, on however many devices."""
    sends = facts.sends.get((candidate.person.user_id, limit.key), ())
    if len(sends) < limit.most:
        return None
    recent = [send for send in sends if send.at > now - limit.seconds]
    counted = _latest_by_notification(recent)
    if limit.most and (candidate.notification_id in counted or len(counted) < limit.most):
        return None
    left = sorted(_latest_by_notification([send for send in recent if not send.pending]).values())
    if len(left) < limit.most:
        return Verdict(UNDECIDED, "Another message that counts against its limit is being sent.", now + 0.5)
    name = CHANNEL_NAMES[candidate.channel]
    detail = f"This person has reached their {name} cap for {candidate.category}, {limit.most} an hour."
    return Verdict("capped", detail, left[-limit.most] + limit.seconds if limit.most else None)


def _latest_by_notification(sends: list[Send]) -> dict[str, float]:
    return {send.notification_id: send.at for send in sorted(sends, key=lambda send: send.at)}
