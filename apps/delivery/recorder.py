"""Stores the results of requests in batches, and renews the leases of those that are still out."""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from django.db import connection
from tenacity import RetryCallState, Retrying, wait_random_exponential

from apps.delivery import evidence, jobs, outlets, rules, steps, waiting
from apps.delivery.attempts import Attempt
from apps.delivery.flights import Flight
from apps.delivery.gates import Gate
from apps.delivery.observing import observe
from apps.delivery.scrubbing import scrub
from apps.history import writing
from apps.providers.base import Result
from apps.recipients.blocks import DeadAddress
from notifier import sql
from notifier.conf import conf

logger = logging.getLogger(__name__)

GATHER_FOR = 0.02
PLENTY = 400
"""So many answered requests are stored without waiting for more."""
MOST_AT_ONCE = 2000

T = TypeVar("T")
Landing = tuple[Flight, list[Attempt]]


class Recorder:
    def __init__(self, wake: Callable[[str], None]) -> None:
        self._wake = wake
        self._landings: deque[Landing] = deque()
        self._flights: set[Flight] = set()
        self._news = threading.Event()
        self._stopping = False

    def watch(self, flight: Flight) -> None:
        flight.outlet.occupy(len(flight.open), flight.size)
        self._flights.add(flight)

    def landed(self, flight: Flight, attempts: list[Attempt]) -> None:
        self._landings.append((flight, attempts))
        if not self._news.is_set():
            self._news.set()

    def stop(self) -> None:
        """Have `run` return once every flight has landed and been stored."""
        self._stopping = True
        self._news.set()

    def run(self) -> None:
        while self._flights or not self._stopping:
            if len(self._landings) < PLENTY and (self._landings or self._news.wait(conf().lease_seconds / 8)):
                time.sleep(GATHER_FOR)
            self._news.clear()
            self.flush()
            self._renew()
        connection.close()

    def flush(self) -> None:
        """Store a batch of what has landed. It is tried until it works: these results exist nowhere else."""
        landings: list[Landing] = []
        count = 0
        while self._landings and count < MOST_AT_ONCE:
            landings.append(self._landings.popleft())
            count += len(landings[-1][1])
        if not landings:
            return
        retrying = Retrying(wait=wait_random_exponential(0.1, 0.5), before_sleep=_complain)
        wronged = retrying(_tell_gates, landings)
        retrying(self._store, landings, wronged)
        self._release(landings)

    def _store(self, landings: list[Landing], wronged: list[DeadAddress]) -> None:
        if wronged:
            _in_batch(partial(steps.take_back, wronged))
        for track in _in_batch(partial(_take_steps, landings)):
            self._wake(track)

    def _release(self, landings: list[Landing]) -> None:
        stored: defaultdict[Flight, list[Attempt]] = defaultdict(list)
        for flight, attempts in landings:
            stored[flight] += attempts
            for attempt in attempts:
                del flight.open[attempt.job.claim.id]
        for flight, attempts in stored.items():
            observe(attempts)
            flight.outlet.free(len(attempts), 0 if flight.open else flight.size)
            if not flight.open:
                self._flights.discard(flight)

    def _renew(self) -> None:
        seconds = conf().lease_seconds
        for flight in self._flights.copy():
            started = time.monotonic()
            if started < flight.leased_at + seconds / 4:
                continue
            try:
                _in_batch(partial(waiting.renew, list(flight.open), flight.lease, seconds))
            except Exception as error:
                logger.warning("Could not renew a lease: %s", error)
                return
            # Once a lease may have lapsed, another worker may have taken some of its rows: it never counts again.
            flight.lapsed |= not flight.holds_lease()
            flight.leased_at = started


def _complain(state: RetryCallState) -> None:
    if state.outcome and state.attempt_number % 100 == 1:
        logger.error("Cannot store results, and will keep trying.", exc_info=state.outcome.exception())


def _in_batch(write: Callable[[], T]) -> T:
    try:
        with sql.batch():
            return write()
    finally:
        connection.close_if_unusable_or_obsolete()


def _take_steps(landings: list[Landing]) -> set[str]:
    """Returns the tracks that have work due at once."""
    taken, inquiries, tracks = [], [], set()
    late: list[writing.Line] = []
    for flight, attempts in landings:
        if flight.inquiry:
            inquiries += attempts
            tracks.add(flight.track)
            continue
        for attempt in attempts:
            taken.append(step := _follow(flight, attempt))
            if step.move and step.move.wait == 0:
                tracks.add(flight.track)
        if not flight.holds_lease():
            late += (rules.late(attempt, attempt.outcome) for attempt in attempts if attempt.outcome)
    chained = jobs.chained(attempt.job for _, attempts in landings for attempt in attempts)
    steps.take(taken, chained)
    if inquiries:
        steps.take(evidence.weigh_lists(inquiries), chained)
    writing.note(late)
    return tracks


def _follow(flight: Flight, attempt: Attempt) -> steps.Step:
    if attempt.outcome is None:
        return rules.follow(attempt)
    attempt.outcome = scrub(attempt.outcome, attempt.job)
    if attempt.outcome.result is Result.ACCEPTED:
        return rules.follow(attempt)
    onward = outlets.can_fail_over(flight.outlets, attempt.job.claim.provider, attempt.provider)
    return rules.follow(attempt, can_fail_over=onward, suspect=flight.outlet.gate.suspicion.aroused)


def _tell_gates(landings: list[Landing]) -> list[DeadAddress]:
    """Returns addresses that were blocked too readily."""
    requests: defaultdict[Gate, list[list[Attempt]]] = defaultdict(list)
    for flight, attempts in landings:
        requests[flight.outlet.gate].append(attempts)
    return [wronged for gate, made in requests.items() for wronged in gate.learn(made)]
