"""One turn of a planning track: turn a batch of notifications into deliveries, or add them to their digests."""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from apps.delivery import chains, gathering, lanes, waiting
from apps.delivery.pumps import Turn
from apps.history import writing
from apps.routing import plans
from apps.routing.plans import Request, Route
from notifier import meters, sql

BATCH = 1000
PLENTY = 100
"""So many new deliveries on a track are worth another worker's help."""


class Announce(Protocol):
    def __call__(self, track: str, *, plenty: bool) -> None: ...


class Planner:
    def __init__(self, track: str, routes: Collection[Route], announce: Announce) -> None:
        self._track, self._routes, self._announce = track, routes, announce

    def turn(self, floor: float) -> Turn:
        with sql.batch():
            claims = waiting.claim(self._track, floor, BATCH)
            if not claims:
                return Turn()
            secrets = {claim.id: claim.secrets for claim in claims}
            due = route(plans.load(secrets), self._routes, secrets)
            waiting.remove(list(secrets))
        announce_all(self._announce, due)
        return Turn(claims[-1].due_at if len(claims) == BATCH else None)


def announce_all(announce: Announce, due: Counter[str]) -> None:
    for track, count in due.items():
        announce(track, plenty=count >= PLENTY)


def route(requests: Sequence[Request], routes: Collection[Route], secrets: Mapping[str, str | None]) -> Counter[str]:
    """Returns how much work that makes due on each track."""
    now, events, singles = time.time(), [], []
    for request in requests:
        if event := _as_event(request, now):
            events.append(event)
        else:
            singles.append(request)
    due = Counter(entry.track for entry in queue(singles, routes, secrets) if not entry.wait)
    meters.add({("planned", priority): count for priority, count in Counter(r.priority for r in requests).items()})
    due.update(gathering.gather(events))
    return due


def queue(
    requests: Sequence[Request], routes: Collection[Route], secrets: Mapping[str, str | None]
) -> list[waiting.Entry]:
    """Store the deliveries of these requests, and put those that may go in the waiting room."""
    if not requests:
        return []
    facts = plans.facts_for(requests)
    planned = [(request, delivery) for request in requests for delivery in plans.plan(request, facts, routes)]
    writing.insert([delivery for _, delivery in planned])
    entries = []
    for request, delivery in planned:
        if delivery.status == "queued":
            track = lanes.track(delivery.channel, delivery.priority, delivery.platform)
            entries.append(entry := waiting.Entry(delivery.id, track, secrets.get(request.id)))
            if delivery.reason == chains.HELD:
                entry.wait, entry.held_by = request.template.fallback[delivery.step or 0].after, chains.HELD
    waiting.add(entries)
    return entries


def _as_event(request: Request, now: float) -> gathering.Gathered | None:
    """An event that has expired stays out, so that it gets a failure of its own."""
    digest, expires_at = request.template.digest, request.own.get("expires_at")
    if not digest or request.is_digest or (expires_at and expires_at <= now):
        return None
    key = request.collapse_key or ""
    return gathering.Gathered(
        request.user_id,
        request.template.template_id,
        key,
        request.id,
        request.priority,
        digest.window,
        digest.max_items,
        expires_at,
    )
