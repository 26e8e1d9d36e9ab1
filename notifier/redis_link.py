"""The process's Redis client. Nothing needs Redis in order to be right, so it fails fast instead of retrying."""

import logging
import time
from functools import cache
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from notifier.conf import conf

logger = logging.getLogger(__name__)

TIMEOUT = 0.25
REST = 2.0


class Link(redis.Redis):
    """After a failure it refuses at once for a while, so that a dead Redis costs one time-out and not one a call."""

    _down_until = 0.0

    @property
    def down(self) -> bool:
        return time.monotonic() < self._down_until

    def execute_command(self, *args: Any, **options: Any) -> Any:
        if self.down:
            raise redis.ConnectionError("Redis failed a moment ago.")
        try:
            return super().execute_command(*args, **options)  # type: ignore[no-untyped-call]
        except (redis.ConnectionError, redis.TimeoutError) as error:
            if time.monotonic() > self._down_until + 30:
                logger.warning("Redis is not answering: %s", error)
            self._down_until = time.monotonic() + REST
            raise


@cache
def link() -> Link:
    pool = redis.ConnectionPool.from_url(
        conf().redis_url, socket_timeout=TIMEOUT, socket_connect_timeout=TIMEOUT, retry=Retry(NoBackoff(), 0)
    )
    return Link(connection_pool=pool)


def key(name: str) -> str:
    """The full name of one of our keys or channels."""
    return f"{conf().redis_prefix}:{name}"
