"""How far behind each lane is. Reading it costs the same with a million rows waiting as with a few thousand."""

from typing import NamedTuple

from apps.delivery import lanes
from notifier import sql

COUNTED = 10_000

_DUE = """
    SELECT wanted.track, date_part('epoch', statement_timestamp() - min(due.due_at)), count(*)
    FROM unnest(%(tracks)s::text[]) wanted(track), LATERAL (
        SELECT due_at FROM notifier_delivery_waiting
        WHERE track = wanted.track COLLATE "C" AND due_at <= statement_timestamp() ORDER BY due_at LIMIT %(most)s
    ) due
    GROUP BY wanted.track
"""


class Backlog(NamedTuple):
    """Work that is due and that no worker has taken. What is scheduled, paused or between retries is not due."""

    age: float = 0.0
    """Seconds since the oldest became due."""
    depth: int = 0
    """Counting stops at `most`."""


def by_lane(most: int = COUNTED) -> dict[str, Backlog]:
    """Every lane, idle ones included."""
    found = dict.fromkeys(lanes.LANES, Backlog())
    tracks = [track for lane in lanes.LANES for track in lanes.tracks_of(lane)]
    for track, age, depth in sql.run(_DUE, {"tracks": tracks, "most": most}):
        so_far = found[lane := lanes.lane_of(track)]
        found[lane] = Backlog(max(so_far.age, age), min(so_far.depth + depth, most))
    return found
