"""The last look at a batch before it is sent: everything that may have changed since it was planned."""

from collections.abc import Sequence
from functools import cached_property

from apps.catalog import versions
from apps.catalog.builtin import SUMMARY
from apps.catalog.definition import Definition
from apps.delivery import chains, rules
from apps.delivery.gathering import Gathered
from apps.delivery.jobs import Job
from apps.delivery.pauses import Pauses
from apps.delivery.steps import Step
from apps.delivery.superseding import superseded
from apps.delivery.usage import Usage
from apps.history import status
from apps.recipients import consent, people
from apps.recipients.consent import Candidate, Verdict
from apps.recipients.people import Address, Facts

_NOWHERE = Address("")
_OF_THE_MOMENT = (consent.UNDECIDED, "cooldown", "quiet_hours", "capped")
"""Verdicts that matter only for a message that would otherwise leave now."""


def facts_for(jobs: Sequence[Job]) -> Facts:
    given = (job.address for job in jobs if job.address_given)
    return people.load((job.user_id for job in jobs), (job.channel for job in jobs), given)


def candidate_for(job: Job, facts: Facts) -> Candidate:
    """The job, at the address to which it would go now."""
    person = facts.people[job.user_id]
    if job.address_given:
        address = Address(job.address)
    elif job.channel == "push":
        address = _NOWHERE
        for own in person.devices:
            if own.value == job.address and own.platform == job.platform:
                address, job.keys = own, own.keys
    else:
        # A message follows its person to a new email address or number.
        [address] = person.addresses(job.channel) or [_NOWHERE]
    category = job.category or job.template.category
    return Candidate(
        person, job.template, category, job.priority, job.channel, address.value, job.notification_id, job.collapse_key
    )


class Recheck:
    def __init__(self, jobs: Sequence[Job], now: float) -> None:
        self._now = now
        self.facts, self.pauses = facts_for(jobs), Pauses()
        self._candidates = {job.claim.id: candidate_for(job, self.facts) for job in jobs}
        self.usage = Usage(self._candidates.values(), self.facts, now)
        self._chains, self._superseded = chains.Chains(jobs), superseded(jobs)
        self.readdressed: dict[str, str] = {}

    def step_for(self, job: Job, providers: Sequence[str]) -> Step | None:
        """What happens to a job instead of being sent. Ask in the order of sending: those that pass use up caps."""
        now, id_ = self._now, job.claim.id
        if job.cancelled:
            return rules.end(job, status.suppressed("cancelled"), "The caller cancelled it.")
        candidate = self._candidates[id_]
        verdict = consent.decide(candidate, self.facts, now)
        if verdict and verdict.reason not in _OF_THE_MOMENT:
            return self._obey(job, verdict)
        if job.step and (turn := self._chains.verdict(job, now)) and (turn.until is None or now < job.expires_at):
            return self._obey(job, turn)
        if now >= job.expires_at:
            return rules.expire(job)
        if not providers:
            return rules.end(job, status.suppressed("no_provider"), "Its provider is no longer configured.")
        if pause := self.pauses.holding(job, providers):
            return rules.defer(job, "paused", pause[1], job.expires_at - now, held_by=pause[0])
        # While both are held the newer has not passed the rules, and may yet be cancelled.
        if id_ in self._superseded and not (verdict and verdict.reason == "quiet_hours"):
            return rules.end(job, status.suppressed("superseded"), "A newer message about the same thing replaced it.")
        if verdict:
            return self._overflow(job, candidate, verdict) if verdict.reason == "capped" else self._obey(job, verdict)
        self.usage.count(candidate, id_)
        if candidate.address != job.address:
            job.address = self.readdressed[id_] = candidate.address
        return None

    def _obey(self, job: Job, verdict: Verdict) -> Step:
        if verdict.until is None:
            return rules.end(job, status.suppressed(verdict.reason), verdict.detail)
        wait = min(verdict.until, job.expires_at) - self._now
        if verdict.reason == consent.UNDECIDED:
            return Step(job.claim.again(None, wait))
        if verdict.reason == chains.HELD:
            move = job.claim.again(None, wait)
            move.held_by = chains.HELD
            return Step(move)
        return rules.defer(job, verdict.reason, verdict.detail, wait)

    def _overflow(self, job: Job, candidate: Candidate, verdict: Verdict) -> Step:
        """Over a cap, marketing is dropped and social is summed up. The rest, and digests, wait."""
        template = job.template
        if verdict.until is None or (template.kind == "marketing" and not template.digest):
            return self._obey(job, verdict._replace(until=None))
        foldable = template.kind == "social" and not (template.digest or template.secret_params or job.address_given)
        if not (foldable and self._summary and self._summary.has_content(job.channel)):
            return self._obey(job, verdict)
        step = rules.end(job, status.suppressed("capped"), f"{verdict.detail} It was folded into a summary.")
        step.folded = Gathered(
            job.user_id,
            self._summary.template_id,
            f"{job.channel}/{candidate.category}",
            job.notification_id,
            self._summary.priority,
            verdict.until - self._now,
            expires_at=None if job.default_expiry else job.expires_at,
            channel=job.channel,
            category=candidate.category,
        )
        return step

    @cached_property
    def _summary(self) -> Definition | None:
        return versions.live([SUMMARY]).get(SUMMARY)
