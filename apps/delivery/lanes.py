"""Lanes, and the tracks within them.

A lane is a stage and a priority, such as `sms.critical`, and has a broker queue. Work waits on a track: the lane
itself or, for push, the lane and a platform, as in `push.high/fcm`, so that one platform's trouble holds up no other.
Open digests, campaigns and their chunks wait beside a planning lane, as in `plan.low/digests`.
The `events` lanes have no track: their queues hold the work itself, which programs publish.
"""

from fnmatch import fnmatchcase

from notifier.errors import Invalid, Problem
from notifier.vocabulary import CHANNELS, PLATFORMS, PRIORITIES

PLAN = "plan"
DIGESTS = "digests"
CAMPAIGNS = "campaigns"
CHUNKS = "chunks"
RECEIPTS = "receipts.normal"
WEBHOOKS = "webhooks.low"
CALLS = f"{WEBHOOKS}/calls"
CRITICAL_EVENTS = "events.critical"
EVENTS = (CRITICAL_EVENTS, "events.normal")
SENDING = tuple(f"{channel}.{priority}" for channel in CHANNELS for priority in PRIORITIES)
LANES = (*(f"{PLAN}.{priority}" for priority in PRIORITIES), *SENDING, RECEIPTS, WEBHOOKS, *EVENTS)


def track(stage: str, priority: str, platform: str | None = None) -> str:
    return f"{stage}.{priority}/{platform}" if platform else f"{stage}.{priority}"


def digest_track(priority: str) -> str:
    return track(PLAN, priority, DIGESTS)


def lane_of(track: str) -> str:
    return track.partition("/")[0]


def tracks_of(lane: str) -> list[str]:
    if lane in EVENTS:
        return []
    if lane == WEBHOOKS:
        return [lane, CALLS]
    if lane.startswith(PLAN) and not lane.endswith(".critical"):
        return [lane, *(f"{lane}/{part}" for part in (DIGESTS, CAMPAIGNS, CHUNKS))]
    return [f"{lane}/{platform}" for platform in PLATFORMS] if lane.startswith("push.") else [lane]


def split(track: str) -> tuple[str, str, str | None]:
    """Stage, priority and platform."""
    lane, _, platform = track.partition("/")
    stage, _, priority = lane.partition(".")
    return stage, priority, platform or None


def matching(patterns: str, among: tuple[str, ...] = LANES) -> list[str]:
    """The lanes that comma-separated patterns such as `sms.*,*.critical` name."""
    chosen: set[str] = set()
    for pattern in map(str.strip, patterns.split(",")):
        if not (found := [lane for lane in among if fnmatchcase(lane, pattern)]):
            raise Invalid(Problem("", f"No lane matches {pattern!r}. The lanes are {', '.join(among)}."))
        chosen.update(found)
    return [lane for lane in LANES if lane in chosen]
