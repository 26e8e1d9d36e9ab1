"""One circuit breaker for each provider, shared through Redis. While Redis is down each process uses its own."""

import logging
import time
from collections import Counter
from contextlib import suppress
from typing import Literal

import pybreaker
from redis import RedisError

from apps.providers.base import Result
from notifier.redis_link import key, link

logger = logging.getLogger(__name__)
# It would log a traceback on each call while Redis is down; the link says so once.
pybreaker.CircuitRedisStorage.logger.disabled = True

FAILURES_TO_OPEN = 15
"""More than one delivery's attempts, so that one unlucky message cannot open it."""
OPEN_SECONDS = 5
PROBES = 3
PROBE_EVERY = 1.0
FRESH_FOR = 0.2
TRUSTED_FOR = 30
"""So long after a good answer, a complaint about credentials may concern one sender only, and counts as one failure."""

Position = Literal["closed", "open", "half-open"]


class _RequestFailed(Exception):
    pass


def _fail() -> None:
    raise _RequestFailed


class Breaker:
    def __init__(self, provider: str) -> None:
        self.provider = provider
        self._own = pybreaker.CircuitMemoryStorage(pybreaker.STATE_CLOSED)
        self._shared: pybreaker.CircuitRedisStorage | None = None
        self._breakers: dict[int, pybreaker.CircuitBreaker] = {}
        self._seen: tuple[float, Position] = (0.0, "closed")
        self._quiet_until = self._trusted_until = 0.0

    def position(self) -> Position:
        if time.monotonic() >= self._seen[0]:
            self._look()
        return self._seen[1]

    @property
    def was_open(self) -> bool:
        """As last seen. It asks nobody, so the event loop may use it."""
        return self._seen[1] == "open" and time.monotonic() < self._seen[0] + OPEN_SECONDS

    def report(self, requests: Counter[Result]) -> None:
        """Learn from the results of some requests."""
        failures = requests[Result.RETRY] + requests[Result.UNKNOWN] + requests[Result.BAD_CREDENTIALS]
        answers = requests[Result.ACCEPTED] + requests[Result.BAD_ADDRESS] + requests[Result.BAD_MESSAGE]
        if answers:
            self._trusted_until = time.monotonic() + TRUSTED_FOR
        if answers and self.position() == "closed" and time.monotonic() < self._quiet_until:
            return
        breaker, _ = self._current()
        with suppress(pybreaker.CircuitBreakerError):
            if answers:
                self._quiet_until = time.monotonic() + FRESH_FOR
                breaker.call(bool)
            elif requests[Result.BAD_CREDENTIALS] and time.monotonic() > self._trusted_until:
                logger.error("Provider %s refuses our credentials or settings.", self.provider)
                breaker.open()
            else:
                self._quiet_until = 0.0
                for _ in range(min(failures, FAILURES_TO_OPEN)):
                    with suppress(_RequestFailed):
                        breaker.call(_fail)
        self._look()

    def _look(self) -> None:
        _, storage = self._current()
        position: Position = "closed"
        if storage.state != pybreaker.STATE_CLOSED:
            opened_at = storage.opened_at
            position = "open" if opened_at and time.time() < opened_at.timestamp() + OPEN_SECONDS else "half-open"
        if (position == "closed") != (self._seen[1] == "closed"):
            logger.warning("The breaker of provider %s is %s.", self.provider, position)
        self._seen = (time.monotonic() + FRESH_FOR, position)

    def _current(self) -> tuple[pybreaker.CircuitBreaker, pybreaker.CircuitBreakerStorage]:
        if self._shared is None:
            with suppress(RedisError):
                self._shared = pybreaker.CircuitRedisStorage(pybreaker.STATE_CLOSED, link(), key(self.provider))
        storage = self._own if self._shared is None or link().down else self._shared
        if id(storage) not in self._breakers:
            self._breakers[id(storage)] = pybreaker.CircuitBreaker(
                FAILURES_TO_OPEN, OPEN_SECONDS, state_storage=storage, throw_new_error_on_trip=False
            )
        return self._breakers[id(storage)], storage
