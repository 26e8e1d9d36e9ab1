"""Sends dead letters again."""

import time
from collections import Counter
from itertools import count, islice
from uuid import UUID

from django.db.models import QuerySet

from apps.delivery import jobs, lanes, waiting
from apps.delivery.jobs import Job
from apps.delivery.models import DeadLetter
from apps.delivery.recheck import candidate_for, facts_for
from apps.history import status, writing
from apps.history.expiry import default_ttl
from apps.history.models import Delivery
from apps.history.writing import Line
from apps.recipients import consent
from apps.recipients.people import Facts
from notifier import sql

CHUNK = 500
REPLAYED = "replayed"
DEFAULT_RATE, SLOWEST, FASTEST = 50, 0.01, 1_000_000

_EXTEND = """
    UPDATE notifier_history_notification
    SET expires_at = greatest(expires_at, to_timestamp((%(rows)s::jsonb ->> id::text)::float8))
    WHERE id = ANY(%(ids)s::uuid[])
"""


def replay(
    letters: QuerySet[DeadLetter], per_second: float, *, start: float = 0, chunks: int | None = None
) -> Counter[str]:
    """Take these off the list, and give those that may still go due times at this pace. Counts what became of them.

    The first is due at `start`, or now if that is later. It stops early after so many `chunks`.
    """
    counts: Counter[str] = Counter()
    started, last = max(start, time.time()), UUID(int=0)
    for _ in islice(count(), chunks):
        with sql.batch():
            rest = letters.filter(pk__gt=last).order_by("delivery_id").select_for_update(skip_locked=True, of=["self"])
            if not (ids := list(rest.values_list("pk", flat=True)[:CHUNK])):
                break
            _replay(ids, started + counts[REPLAYED] / per_second, per_second, counts)
        last = ids[-1]
    return counts


def summary(counts: Counter[str]) -> str:
    skipped = ", ".join(f"{number} {why}" for why, number in counts.items() if number and why != REPLAYED)
    return f"Replayed: {counts[REPLAYED]}. Skipped: {skipped or 'none'}."


def _replay(ids: list[UUID], first_due: float, per_second: float, counts: Counter[str]) -> None:
    # A late receipt may have shown that one was sent after all, or have given it back to be sent anew.
    still_failed = Delivery.objects.filter(pk__in=ids, status="failed", rank__lt=status.SENT.rank)
    still_failed = still_failed.select_for_update(no_key=True)
    dead = jobs.load([waiting.Claim(str(id_)) for id_ in still_failed.order_by("pk").values_list("pk", flat=True)])
    counts["already sent or queued"] += len(ids) - len(dead)
    facts, now = facts_for(dead), time.time()
    entries: list[waiting.Entry] = []
    lines, expiries = [], {}
    for job in dead:
        due = max(first_due + len(entries) / per_second, now)
        if obstacle := _obstacle(job, facts, due):
            counts[obstacle[0]] += 1
            lines.append(Line(job.claim.id, "not_replayed", obstacle[1]))
            continue
        counts[REPLAYED] += 1
        entries.append(
            waiting.Entry(job.claim.id, lanes.track(job.channel, job.priority, job.platform), None, due - now)
        )
        lines.append(Line(job.claim.id, REPLAYED, "An operator replayed it."))
        if job.default_expiry:
            expiries[job.notification_id] = due + default_ttl(job.priority)
    waiting.add(entries)
    writing.reopen([entry.id for entry in entries], "It is being replayed.")
    writing.note(lines)
    sql.run(_EXTEND, sql.by_id(expiries))
    DeadLetter.objects.filter(pk__in=ids).delete()


def _obstacle(job: Job, facts: Facts, due: float) -> tuple[str, str] | None:
    if job.cancelled:
        return "cancelled", "The caller cancelled it."
    if refusal := consent.decide(candidate_for(job, facts), facts, None):
        return refusal.reason.replace("_", " "), refusal.detail
    if job.template.secret_params:
        return "secret erased", "Its secret params were erased when it failed."
    if not job.default_expiry and due >= job.expires_at:
        return "expired", "It has expired."
    return None
