"""Tells metrics, logs and traces of requests whose results have been stored."""

import logging
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

from apps.delivery.attempts import Attempt
from apps.history.ids import seconds_of
from apps.providers.base import Outcome, Result
from notifier import meters
from notifier.conf import conf

logger = logging.getLogger(__name__)

LATENCY_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800, 10_800)


def observe(attempts: Sequence[Attempt]) -> None:
    """All of one lane and one provider."""
    made = [(attempt, attempt.outcome) for attempt in attempts if attempt.outcome]
    if not made:
        return
    job, provider = made[0][0].job, made[0][0].provider
    lane, results = f"{job.channel}.{job.priority}", Counter(outcome.result for _, outcome in made)
    waits = [
        max(attempt.at - max(seconds_of(attempt.job.notification_id), attempt.job.scheduled_for or 0), 0)
        for attempt, outcome in made
        if outcome.result is Result.ACCEPTED and not attempt.job.put_off
    ]
    buckets = Counter(bisect_left(LATENCY_BOUNDS, wait) for wait in waits)
    amounts: dict[meters.Series, float] = {("latency_sum", lane): sum(waits)}
    amounts |= {("latency", lane, str(bucket)): count for bucket, count in buckets.items()}
    amounts |= {("outcomes", provider, result.value): count for result, count in results.items()}
    if job.channel == "push":
        amounts["dead_tokens", provider] = results[Result.BAD_ADDRESS]
    meters.add(amounts)
    if logger.isEnabledFor(logging.INFO):
        for attempt, outcome in made:
            logger.info("A provider answered.", extra={"fields": _fields(attempt, outcome, lane)})
    if conf().otlp_url:
        from apps.delivery.tracing import trace

        for attempt, outcome in made:
            trace(_fields(attempt, outcome, lane), attempt.at, attempt.ended_at)


def _fields(attempt: Attempt, outcome: Outcome, lane: str) -> dict[str, str]:
    job = attempt.job
    fields = {
        "event_id": job.event_id,
        "notification_id": job.notification_id,
        "delivery_id": job.claim.id,
        "campaign_id": job.campaign_id,
        "template": job.template.key,
        "lane": lane,
        "provider": attempt.provider,
        "provider_id": outcome.provider_id,
        "outcome": outcome.result.value,
    }
    return {name: value for name, value in fields.items() if value}
