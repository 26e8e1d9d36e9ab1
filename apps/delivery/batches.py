"""Decides for each claimed delivery: a step now, a place on a flight, or left due for a later turn."""

import time
from collections import defaultdict
from collections.abc import Sequence

from apps.delivery import composing, doubts, evidence, jobs, outlets, steps, waiting
from apps.delivery.attempts import Attempt
from apps.delivery.flights import Flight
from apps.delivery.jobs import Job
from apps.delivery.outlets import Outlet
from apps.delivery.recheck import Recheck
from apps.delivery.usage import Usage
from apps.history import writing
from notifier.conf import conf

BATCH_BYTES = 16 * 1024 * 1024
BATCH_SECONDS = 0.5


class Batch:
    def __init__(self, track: str, providers: Sequence[Outlet]) -> None:
        self._track, self._outlets = track, providers
        self._providers = [outlet.provider.name for outlet in providers]
        self.steps: list[steps.Step] = []
        self.flights: dict[tuple[Outlet, bool], Flight] = {}
        self.left: list[Job] = []
        self.wait = 0.0
        """How long until there is quota for what was left."""

    def prepare(self, claims: Sequence[waiting.Claim]) -> None:
        if lapsed := {claim.id for claim in claims if claim.lease is not None and not claim.overdue}:
            waiting.give_last_chance(list(lapsed), min(max(conf().lease_seconds / 6, 4), 10))
            claims = [claim for claim in claims if claim.id not in lapsed]
        claimed = jobs.load_or_remove(claims)
        now, cleared, doubted = time.time(), [], []
        recheck = Recheck(claimed, now)
        self._facts = recheck.facts
        for outlet in self._outlets:
            outlet.paused = recheck.pauses.of_provider(outlet.provider.name)
        for job in claimed:
            if job.claim.lease is not None or job.claim.doubted_at is not None:
                doubted.append(job)
            elif step := recheck.step_for(job, self._providers):
                self.steps.append(step)
            else:
                cleared.append(job)
        self._board([*self._assign(cleared), *self._examine(doubted, now)])
        self._count(recheck.usage)
        steps.take(self.steps, jobs.chained(claimed))
        writing.readdress(recheck.readdressed)
        for (outlet, _), flight in self.flights.items():
            flight.leased_at = time.monotonic()
            waiting.lease(list(flight.open), flight.lease, outlet.provider.name, conf().lease_seconds)

    def _examine(self, doubted: Sequence[Job], now: float) -> list[tuple[Job, Outlet]]:
        """Take the next step for requests in doubt. Returns those to ask a provider about."""
        by_name = dict(zip(self._providers, self._outlets, strict=True))
        inquiries, ended = [], []
        for job in doubted:
            outlet = by_name.get(provider := job.claim.provider or "")
            expected = outlet is not None and outlet.gate.evidence_may_come
            attempt = Attempt(job, provider, job.claim.lease, evidence_may_come=expected, at=now, ended_at=now)
            if job.claim.lease is not None:
                self.steps.append(doubts.abandoned(attempt))
            elif outlet and outlet.provider.lists_messages:
                inquiries.append((job, outlet))
            elif doubts.wait_has_ended(attempt):
                ended.append(attempt)
            else:
                self.steps.append(doubts.keep_waiting(attempt))
        self.steps += evidence.conclude(ended, {name: o.provider.gives_receipts for name, o in by_name.items()})
        return inquiries

    def _count(self, usage: Usage) -> None:
        """Count what is leaving against caps and cooldowns. What another worker got to first is decided again."""
        sending = (flight for flight in self.flights.values() if not flight.inquiry)
        if overtaken := usage.commit({id_ for flight in sending for id_ in flight.open}):
            self.left += (job for flight in self.flights.values() for job in flight.drop(overtaken))
            self.flights = {key: flight for key, flight in self.flights.items() if flight.open}

    def _assign(self, cleared: Sequence[Job]) -> list[tuple[Job, Outlet]]:
        chosen = {last: outlets.choose(self._outlets, last) for last in {job.claim.provider for job in cleared}}
        queues: defaultdict[Outlet, list[Job]] = defaultdict(list)
        size = 0
        for job in cleared:
            if (outlet := chosen[job.claim.provider]) and size < BATCH_BYTES:
                size += job.attachment_bytes or 0
                queues[outlet].append(job)
            else:
                self.left.append(job)
        assigned: list[tuple[Job, Outlet]] = []
        for outlet, queue in queues.items():
            allowed, wait = outlet.gate.quota.take(outlet.room(min(len(queue), outlet.admits()), 0), outlet.priority)
            assigned += ((job, outlet) for job in queue[:allowed])
            self.left += queue[allowed:]
            self.wait = max(self.wait, wait)
        return assigned

    def _board(self, assigned: Sequence[tuple[Job, Outlet]]) -> None:
        attachments = composing.attachments_of([job for job, _ in assigned])
        deadline, total = time.monotonic() + BATCH_SECONDS, 0
        for index, (job, outlet) in enumerate(assigned):
            if total >= BATCH_BYTES or time.monotonic() > deadline:
                self.left += (job for job, _ in assigned[index:])
                return
            name = self._facts.people[job.user_id].name
            message = composing.compose(job, name, attachments.get(job.notification_id, ()))
            if isinstance(message, steps.Step):
                self.steps.append(message)
                continue
            inquiry = job.claim.doubted_at is not None
            if (outlet, inquiry) not in self.flights:
                self.flights[outlet, inquiry] = Flight(self._track, outlet, self._outlets, inquiry)
            size = composing.size_of(message)
            self.flights[outlet, inquiry].add(job, message, size)
            total += size
