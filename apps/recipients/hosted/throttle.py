"""Limits how often the pages are asked for, and holds the cache in which every rate limit counts."""

from contextlib import suppress
from typing import Any

from django.core.cache.backends.locmem import LocMemCache
from django.http import HttpRequest
from django_ratelimit.core import is_ratelimited
from django_redis.cache import RedisCache  # type: ignore[import-untyped]
from django_redis.client import DefaultClient  # type: ignore[import-untyped]
from redis import RedisError

from notifier.conf import conf
from notifier.redis_link import Link, link

RATE = "60/m"


class CacheClient(DefaultClient):  # type: ignore[misc]
    """Has Django's cache use the process's one Redis client, which fails fast."""

    def connect(self, index: int = 0) -> Link:
        return link()


class SharedCache(LocMemCache):
    """Redis, and without it the process's own memory, so that limits still hold, for each process apart."""

    def __init__(self, name: str, params: dict[str, Any]) -> None:
        # Filling it must not be a cheap way to have a count forgotten.
        super().__init__(name, {"OPTIONS": {"MAX_ENTRIES": 100_000}})
        client = {"CLIENT_CLASS": f"{__name__}.CacheClient"}
        self._redis = RedisCache("unused", {"KEY_PREFIX": conf().redis_prefix, "OPTIONS": client})

    def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        if conf().redis_url:
            with suppress(RedisError):
                return getattr(self._redis, method)(*args, **kwargs)
        return getattr(super(), method)(*args, **kwargs)

    def add(self, *args: Any, **kwargs: Any) -> Any:
        return self._call("add", *args, **kwargs)

    def get(self, *args: Any, **kwargs: Any) -> Any:
        return self._call("get", *args, **kwargs)

    def set(self, *args: Any, **kwargs: Any) -> Any:
        return self._call("set", *args, **kwargs)

    def incr(self, *args: Any, **kwargs: Any) -> Any:
        return self._call("incr", *args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> Any:
        return self._call("delete", *args, **kwargs)


def too_often(request: HttpRequest, user_id: str | None) -> bool:
    """A good link counts against its person, since behind a proxy everyone has the same address."""
    who = f"person {user_id}" if user_id else f"address {request.META.get('REMOTE_ADDR')}"
    return bool(conf().redis_url) and is_ratelimited(request, "pages", key=lambda *_: who, rate=RATE, increment=True)  # type: ignore[no-untyped-call]
