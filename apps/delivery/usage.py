"""What each person has been sent lately, for caps and cooldowns.

A delivery is written down when it is leased. Whether it then really left is looked up only once a limit is near, so
the usual message costs one read and one write, and a failure needs no refund.
"""

from collections.abc import Collection, Iterable

import orjson

from apps.history import status
from apps.recipients import consent
from apps.recipients.consent import Candidate, Limit
from apps.recipients.people import Facts, Send
from notifier import sql

Key = tuple[str, str]

_READ = """
    SELECT u.user_id, u.key, u.version, u.sends
    FROM json_array_elements(%(keys)s::json) AS wanted, LATERAL (
        SELECT * FROM notifier_delivery_usage WHERE user_id = wanted ->> 0 AND key = wanted ->> 1 OFFSET 0
    ) u
"""
_FATES = f"""
    SELECT d.id::text, d.notification_id::text, date_part('epoch', d.sent_at),
           d.rank >= {status.SENT.rank} OR d.reason = 'outcome_unknown' OR coalesce(w.doubts > 0, false),
           w.lease IS NOT NULL
    FROM notifier_history_delivery d
    LEFT JOIN LATERAL (SELECT doubts, lease FROM notifier_delivery_waiting WHERE id = d.id OFFSET 0) w ON true
    WHERE d.id = ANY(%(ids)s::uuid[])
"""
# A row is written only if nobody has written it since it was read.
_WRITE = """
    INSERT INTO notifier_delivery_usage AS known (user_id, key, version, sends, needed_until)
    SELECT row ->> 0, row ->> 1, (row -> 2)::int, row ->> 3, now() + (row -> 4)::int * interval '1 second'
    FROM jsonb_array_elements(%(rows)s::jsonb) AS row
    ON CONFLICT (user_id, key) DO UPDATE
    SET version = excluded.version, sends = excluded.sends, needed_until = excluded.needed_until
    WHERE known.version + 1 = excluded.version
    RETURNING user_id, key
"""
_FORGET = """
    DELETE FROM notifier_delivery_usage WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM notifier_delivery_usage WHERE needed_until < now() LIMIT %(most)s FOR UPDATE SKIP LOCKED))
    RETURNING 1
"""
FORGET_AT_ONCE = 20_000


class Usage:
    """Fills in `facts.sends` for a batch, and counts the batch's own messages as they pass."""

    def __init__(self, candidates: Iterable[Candidate], facts: Facts, now: float) -> None:
        self._facts, self._now = facts, now
        self._limits: dict[Key, Limit] = {}
        self._versions: dict[Key, int] = {}
        self._counted: dict[str, list[Key]] = {}
        self._keys: dict[int, list[Key]] = {}
        """By the identity of a candidate."""
        wanted: dict[Key, int] = {}
        for candidate in candidates:
            for limit in (consent.cooldown_of(candidate), consent.cap_of(candidate, facts)):
                if limit:
                    key = (candidate.person.user_id, limit.key)
                    self._limits[key], wanted[key] = limit, wanted.get(key, 0) + 1
                    self._keys.setdefault(id(candidate), []).append(key)
        if not wanted:
            return
        for user_id, name, version, sends in sql.run(_READ, {"keys": sql.as_json(list(wanted))}, prepare=True):
            key = (user_id, name)
            since = now - self._limits[key].seconds - consent.HOUR / 60
            self._versions[key] = version
            facts.sends[key] = [Send(id_, id_, at) for id_, at in orjson.loads(sends) if at > since]
        self._verify([key for key, sends in facts.sends.items() if len(sends) + wanted[key] > self._limits[key].most])

    def _verify(self, near: Collection[Key]) -> None:
        sends = self._facts.sends
        if not (ids := {send.delivery_id for key in near for send in sends[key]}):
            return
        fates = {row[0]: row[1:] for row in sql.run(_FATES, {"ids": sql.id_array(ids)})}
        for key in near:
            verified = []
            for send in sends[key]:
                notification_id, sent_at, left, leased = fates.get(send.delivery_id, ("", None, False, False))
                if left or leased:
                    verified.append(Send(send.delivery_id, notification_id, max(send.at, sent_at or 0), not left))
            sends[key] = verified

    def count(self, candidate: Candidate, delivery_id: str) -> None:
        """This one has passed, so those after it in the batch must reckon with it."""
        if keys := self._keys.get(id(candidate)):
            self._counted[delivery_id] = keys
            for key in keys:
                sends = self._facts.sends.setdefault(key, [])
                sends.append(Send(delivery_id, candidate.notification_id, self._now, True))

    def commit(self, leaving: Collection[str]) -> set[str]:
        """Write down the deliveries that are about to leave. Returns those that must not: another worker came first."""
        keys = {key for id_, keys in self._counted.items() if id_ in leaving for key in keys}
        if not keys:
            return set()
        rows = []
        for key in sorted(keys):
            sends = self._facts.sends[key]
            kept = {s.delivery_id: s.at for s in sends if s.delivery_id in leaving or s.at != self._now}
            needed_for = self._limits[key].seconds + consent.HOUR
            rows.append((*key, self._versions.get(key, 0) + 1, sql.as_json(list(kept.items())), needed_for))
        lost = keys.difference(sql.run(_WRITE, {"rows": sql.as_json(rows)}, prepare=True))
        return {id_ for id_, keys in self._counted.items() if not lost.isdisjoint(keys)} if lost else set()


def forget_old() -> None:
    while len(sql.run(_FORGET, {"most": FORGET_AT_ONCE})) == FORGET_AT_ONCE:
        pass
