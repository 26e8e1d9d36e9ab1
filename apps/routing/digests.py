"""One turn of a digest track: close the digests that are due, unless quiet hours or a cap hold them open.

A closed digest becomes a notification of the same id, which is planned like any other.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

import orjson

from apps.catalog import versions
from apps.catalog.builtin import SUMMARY
from apps.delivery import lanes, waiting
from apps.delivery.pumps import Turn
from apps.delivery.usage import Usage
from apps.history import status, writing
from apps.history.expiry import default_ttl
from apps.history.ids import new_ids
from apps.history.models import Digest, DigestItem, Notification
from apps.recipients import consent
from apps.recipients.consent import Verdict
from apps.routing import plans
from apps.routing.planner import PLENTY, Announce
from apps.routing.plans import Request
from notifier import sql

BATCH = 200
ITEMS_SHOWN = 20

_DROP_EXPIRED = """
    DELETE FROM notifier_history_digestitem WHERE digest_id = ANY(%(ids)s::uuid[]) AND expires_at <= now()
    RETURNING digest_id, notification_id::text, channel
"""
_CONTENTS = f"""
    SELECT wanted.key, taken.count, taken.last, shown.items, n.params, n.version_id, n.overrides::text, n.collapse_key
    FROM json_each_text(%(limits)s::json) wanted,
    LATERAL (
        SELECT count(*), max(notification_id::text COLLATE "C") AS last FROM (
            SELECT notification_id FROM notifier_history_digestitem WHERE digest_id = wanted.key::uuid
            ORDER BY notification_id LIMIT wanted.value::int
        ) some_items
    ) taken,
    LATERAL (
        SELECT ARRAY(
            SELECT (SELECT params FROM notifier_history_notification WHERE id = notification_id)
            FROM notifier_history_digestitem WHERE digest_id = wanted.key::uuid
            ORDER BY notification_id LIMIT least(taken.count, {ITEMS_SHOWN})
        ) AS items
    ) shown,
    LATERAL (SELECT * FROM notifier_history_notification WHERE id = taken.last::uuid OFFSET 0) n
"""


class Ripe(NamedTuple):
    digest: Digest
    request: Request
    params: dict[str, Any]
    last_event: str


class Closer:
    def __init__(self, track: str, announce: Announce) -> None:
        self._track, self._announce = track, announce

    def turn(self, floor: float) -> Turn:
        with sql.batch():
            claims = waiting.claim(self._track, floor, BATCH)
            if not claims:
                return Turn()
            entries = _close([claim.id for claim in claims], time.time())
        for track in {entry.track for entry in entries if entry.wait <= 0}:
            self._announce(track, plenty=len(entries) >= PLENTY)
        return Turn(claims[-1].due_at if len(claims) == BATCH else None)


def _close(ids: list[str], now: float) -> list[waiting.Entry]:
    # In the order in which gathering locks them.
    locked = Digest.objects.filter(pk__in=list(map(UUID, ids))).order_by("user_id", "template_id", "key")
    digests = {digest.pk: digest for digest in locked.select_for_update()}
    entries = _drop_expired(digests)
    for digest in digests.values():
        digest.open = False

    notifications = []
    ripe = ripe_of(digests)
    for item, hold in zip(ripe, _holds([item.request for item in ripe], now), strict=True):
        digest, id_, count = item.digest, item.request.id, item.params["digest"]["count"]
        if hold:
            digest.open, digest.held = True, hold.reason or digest.held
            entries.append(waiting.Entry(id_, lanes.digest_track(digest.priority), wait=(hold.until or now) - now))
            continue
        if _limit(digest) and count < digest.count:
            digest.open, digest.count = True, digest.count - count
            wait = 0 if digest.count >= count else digest.closes_at.timestamp() - now
            entries.append(waiting.Entry(id_, lanes.digest_track(digest.priority), wait=max(wait, 0)))
            id_ = _split_off(item)
        notifications.append(notification_of(item, id_, now))
        entries.append(waiting.Entry(id_, lanes.track(lanes.PLAN, digest.priority)))

    fields = ["open", "held", "count"]
    Digest.objects.bulk_create(digests.values(), update_conflicts=True, unique_fields=["id"], update_fields=fields)
    Notification.objects.bulk_create(notifications)
    waiting.remove(ids)
    waiting.add(entries)
    return entries


def _drop_expired(digests: dict[UUID, Digest]) -> list[waiting.Entry]:
    """Events that outlived their own expiry leave, and fail on the record. Those without deliveries need planning."""
    entries, overflow = [], defaultdict(list)
    for digest_id, notification_id, channel in sql.run(_DROP_EXPIRED, {"ids": sql.id_array(map(str, digests))}):
        digests[digest_id].count -= 1
        if channel:
            overflow[channel].append(UUID(notification_id))
        else:
            entries.append(waiting.Entry(notification_id, lanes.track(lanes.PLAN, digests[digest_id].priority)))
    for channel, ids in overflow.items():
        writing.unfold(ids, channel, status.failed("expired"), "It expired before its cap allowed a summary.")
    return entries


def _limit(digest: Digest) -> int | None:
    """What was gathered while it was held leaves as one message, however much that is."""
    return None if digest.held else digest.max_items


def ripe_of(digests: dict[UUID, Digest]) -> list[Ripe]:
    """Those that have any events, each with the request that it would become."""
    rows = sql.run(_CONTENTS, {"limits": sql.as_json({str(pk): _limit(digest) for pk, digest in digests.items()})})
    templates = versions.load({row[5] for row in rows})
    summary = versions.live([SUMMARY]).get(SUMMARY) if any(digest.channel for digest in digests.values()) else None
    ripe = []
    for id_, count, last, items, params, version_id, overrides, collapse_key in rows:
        digest, template = digests[UUID(id_)], templates[version_id]
        own = {name: value for name, value in orjson.loads(overrides or "{}").items() if name != "expires_at"}
        if digest.channel and summary:
            template, params, collapse_key = summary, "{}", None
            own = {"channels": [digest.channel], "category": digest.category}
        request = Request(template, own, id_, digest.user_id, digest.priority, collapse_key, True)  # type: ignore[arg-type]
        contents = {"count": count, "items": [orjson.loads(item) for item in items]}
        ripe.append(Ripe(digest, request, {**orjson.loads(params), "digest": contents}, last))
    return ripe


def _holds(requests: Sequence[Request], now: float) -> list[Verdict | None]:
    """For each, the rule that puts off one of its channels for longest."""
    if not requests:
        return []
    facts = plans.facts_for(requests)
    candidates = [
        [next(request.candidates(facts.people[request.user_id], channel))[0] for channel in request.channels]
        for request in requests
    ]
    Usage((candidate for some in candidates for candidate in some), facts, now)
    verdicts = [[consent.decide(candidate, facts, now) for candidate in some] for some in candidates]
    return [max((v for v in some if v and v.until), key=lambda v: v.until or 0, default=None) for some in verdicts]


def _split_off(item: Ripe) -> str:
    """Move a full digest's worth of events to a closed digest of their own. The rest go on gathering."""
    [id_] = new_ids(1)
    digest = item.digest
    same = {name: getattr(digest, name) for name in ("user_id", "template_id", "key", "priority", "closes_at")}
    part = Digest.objects.create(id=UUID(id_), open=False, count=item.params["digest"]["count"], **same)
    DigestItem.objects.filter(digest=digest, notification__lte=UUID(item.last_event)).update(digest=part)
    return id_


def notification_of(item: Ripe, id_: str, now: float) -> Notification:
    request, template = item.request, item.request.template
    return Notification(
        id=UUID(id_),
        user_id=request.user_id,
        version_id=template.version_id,
        priority=request.priority,
        params=sql.as_json(item.params),
        overrides=request.own or None,
        collapse_key=request.collapse_key,
        expires_at=datetime.fromtimestamp(now + (template.ttl or default_ttl(request.priority)), UTC),
        default_expiry=not template.ttl,
        gathered=item.params["digest"]["count"],
    )
