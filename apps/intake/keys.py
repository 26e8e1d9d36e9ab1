"""Makes, checks, limits and revokes API keys."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from functools import lru_cache

import orjson
from django.db.models import QuerySet
from django.utils import timezone
from rest_framework.exceptions import AuthenticationFailed

from apps.intake.models import SCOPES, ApiKey
from notifier import sql
from notifier.api import Bearer, Grant, TooFast

FRESH_FOR = 0.1
"""Seconds for which a busy key is not looked up again."""

_FIND = "SELECT scopes::text, name, rate FROM notifier_intake_apikey WHERE digest = %(digest)s AND revoked_at IS NULL"


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def new_key() -> str:
    return "ntf_" + secrets.token_urlsafe(32)


def store(key: str, name: str, scopes: Sequence[str] = (), rate: int | None = None) -> ApiKey:
    """No scopes means all of them. A key that is already stored stays as it is, revoked or not."""
    fields = {"name": name, "ends_with": key[-4:], "scopes": list(scopes or SCOPES), "rate": rate}
    return ApiKey.objects.get_or_create(digest=digest(key), defaults=fields)[0]


def revoke(keys: QuerySet[ApiKey]) -> int:
    _find.cache_clear()
    return keys.filter(revoked_at=None).update(revoked_at=timezone.now())


def _keep_to(rate: int, hashed: str) -> None:
    from apps.delivery import quotas  # Every process loads this module, and not all need Redis's client.

    allowed, wait = quotas.admit(hashed[:32], rate)
    if not allowed:
        raise TooFast(f"This API key may make {rate:,} request{'s' * (rate > 1)} a second. Nothing was done.", wait)


@lru_cache(maxsize=256)
def _find(hashed: str, period: float) -> tuple[Grant, int | None]:
    if not (found := sql.run(_FIND, {"digest": hashed}, prepare=True)):
        raise AuthenticationFailed("This API key is unknown, or has been revoked.")
    scopes, name, rate = found[0]
    return Grant(frozenset(orjson.loads(scopes)), source=f"API key {name}"), rate


class BearerKey(Bearer):
    def grant(self, credential: str) -> Grant:
        hashed = digest(credential)
        grant, rate = _find(hashed, time.monotonic() // FRESH_FOR)
        if rate:
            _keep_to(rate, hashed)
        return grant
