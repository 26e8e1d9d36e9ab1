"""A provider's `rate` and its requests to wait, and an API key's rate, shared by all processes through Redis."""

import time
from contextlib import suppress
from typing import NamedTuple

from redis import RedisError

from notifier.redis_link import REST, key, link

FRESH_FOR = 0.2
GATHER_FOR = 0.05
"""A lane that is short of quota waits for this many seconds' worth, so that it still sends in batches."""

# A token bucket whose bottom only the more urgent may draw on. Unused, the reserve costs no rate.
_TAKE = """
local rate, size, floor, first, wanted = unpack(cjson.decode(ARGV[1]))
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local kept = redis.call('HMGET', KEYS[1], 'tokens', 'at')
local tokens = kept[1] and math.min(size, kept[1] + math.max(0, now - kept[2]) * rate) or first
local taken = math.max(0, math.min(wanted, math.floor(tokens - floor)))
redis.call('HSET', KEYS[1], 'tokens', tokens - taken, 'at', now)
return {taken, tostring(tokens - taken - floor)}
"""
_HOLD = "if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], '', 'PX', ARGV[1]) end"


class Allowance(NamedTuple):
    messages: int
    wait: float = 0
    """If that is fewer than were asked for: the seconds until it is worth asking again."""


def _draw(bucket: str, wanted: int, *, rate: float, size: float, first: float, floor: float = 0) -> tuple[int, float]:
    """How many tokens were taken, and how many are left above the floor. A new bucket holds `first`."""
    taken, left = link().eval(_TAKE, 1, bucket, str([rate, size, floor, first, wanted]))
    return int(taken), float(left)


def admit(caller: str, rate: int) -> Allowance:
    """One request, of which a second's worth may come at once. Accepting needs only Postgres, so no Redis means yes."""
    try:
        taken, left = _draw(key(f"callers:{caller}"), 1, rate=rate, size=rate, first=rate)
    except RedisError:
        return Allowance(1)
    return Allowance(taken, 0 if taken else (1 - left) / rate)


class Quota:
    def __init__(self, provider: str, rate: float | None) -> None:
        self._bucket, self._hold = key(f"{provider}:quota"), key(f"{provider}:hold")
        self._rate = rate
        self._held_until = self._look_at = 0.0

    def take(self, wanted: int, priority: str) -> Allowance:
        critical = priority == "critical"
        if not critical and (wait := self.held_for()) > 0:
            return Allowance(0, wait)
        if not (rate := self._rate):
            return Allowance(wanted)
        share = max(1.0, rate * 0.05)
        floor = {"critical": 0, "high": share}.get(priority, 2 * share)
        size = 2 * share + max(1.5, rate * 0.2)
        try:
            taken, left = _draw(self._bucket, wanted, rate=rate, size=size, first=2 * share + 1, floor=floor)
        except RedisError:
            # Nobody knows what the other workers are sending.
            return Allowance(wanted) if critical else Allowance(0, REST)
        needed = min(wanted - taken, max(1, rate * GATHER_FOR))
        return Allowance(taken, max(needed - left, 0) / rate if needed else 0)

    def hold(self, seconds: float) -> None:
        """The provider told us to wait."""
        self._held_until = max(self._held_until, time.monotonic() + seconds)
        with suppress(RedisError):
            link().eval(_HOLD, 1, self._hold, str(int(seconds * 1000) + 1))

    @property
    def was_held(self) -> bool:
        """As last seen. It asks nobody, so the event loop may use it."""
        return time.monotonic() < self._held_until

    def held_for(self) -> float:
        now = time.monotonic()
        if now >= self._look_at:
            self._look_at = now + FRESH_FOR
            with suppress(RedisError):
                self._held_until = max(self._held_until, now + link().pttl(self._hold) / 1000)
        return self._held_until - now
