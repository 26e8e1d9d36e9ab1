"""What workers count and stamp. It gathers in Redis, so that any web process can report for every machine."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping

import orjson
from redis import RedisError

from notifier.conf import conf
from notifier.redis_link import key, link

PUBLISH_EVERY = 2.0

Series = tuple[str, ...]
"""A name, and then the values of its labels."""

_PUBLISH = """
for field, amount in pairs(cjson.decode(ARGV[1])) do redis.call('HINCRBYFLOAT', KEYS[1], field, amount) end
for field, moment in pairs(cjson.decode(ARGV[2])) do redis.call('HSET', KEYS[2], field, moment) end
"""

_lock = threading.Lock()
_counts: Counter[Series] = Counter()
_stamps: dict[Series, float] = {}
_published_at = 0.0


def add(amounts: Mapping[Series, float]) -> None:
    with _lock:
        _counts.update(amounts)


def stamp(series: Iterable[Series]) -> None:
    """Note that each of these has just happened."""
    with _lock:
        _stamps.update(dict.fromkeys(series, time.time()))


def publish(*, now: bool = False) -> None:
    """Call it often. While Redis is down, counts go on adding up here."""
    global _counts, _stamps, _published_at
    with _lock:
        if not conf().redis_url or not (now or time.monotonic() >= _published_at + PUBLISH_EVERY):
            return
        counts, stamps, _counts, _stamps, _published_at = _counts, _stamps, Counter(), {}, time.monotonic()
    try:
        link().eval(_PUBLISH, 2, key("counts"), key("stamps"), _encoded(counts), _encoded(stamps))
    except RedisError:
        add(counts)


def read() -> dict[Series, float]:
    """Raises RedisError."""
    fields = link().hgetall(key("counts")) | link().hgetall(key("stamps"))
    return {tuple(orjson.loads(field)): float(value) for field, value in fields.items()}


def _encoded(values: Mapping[Series, float]) -> bytes:
    return orjson.dumps({orjson.dumps(series).decode(): f"{value:f}" for series, value in values.items()})
