"""Encrypts every stored secret again under the current key, so that the old keys can go."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from cryptography.fernet import InvalidToken
from django.db import transaction
from django.db.models import QuerySet

from apps.delivery.models import Waiting
from apps.operations.webhooks.models import WebhookEndpoint
from notifier import crypto
from notifier.conf import conf, standalone

CHUNK = 1000
PASSES = 10
RESEALED, UNREADABLE, BUSY = "resealed", "unreadable", "busy"

_IN_AUTHENTICATORS = ("secret", "seed")


def reseal() -> dict[str, Counter[str]]:
    """For each kind of secret, what became of those that were not under the current key."""
    kinds: dict[str, tuple[QuerySet[Any], str]] = {
        "Secret params": (Waiting.objects.exclude(secrets=None), "secrets"),
        "Webhook secrets": (WebhookEndpoint.objects.all(), "secret"),
    }
    if standalone() and conf().totp != "off":
        from allauth.mfa.models import Authenticator

        kinds["Two-factor secrets"] = (Authenticator.objects.all(), "data")
    return {name: _reseal(*where) for name, where in kinds.items()}


def _reseal(rows: QuerySet[Any], field: str) -> Counter[str]:
    """It waits for no worker's lock, and a worker may copy a secret to new rows. So it looks until it finds none."""
    resealed = 0
    for _ in range(PASSES):
        counts: Counter[str] = Counter()
        for chunk in _chunks(rows, field):
            stale = []
            for pk, value in chunk:
                try:
                    stale += [pk] * (_renewed(value) != value)
                except InvalidToken:
                    counts[UNREADABLE] += 1
            done = _rewrite(rows.filter(pk__in=stale), field)
            counts.update({RESEALED: done, BUSY: len(stale) - done})
        resealed += counts[RESEALED]
        if not counts[RESEALED] + counts[BUSY]:
            break
        time.sleep(0.2 if counts[BUSY] else 0)
    return Counter({**counts, RESEALED: resealed})


def _chunks(rows: QuerySet[Any], field: str) -> Iterator[list[tuple[Any, Any]]]:
    rest = ordered = rows.order_by("pk").values_list("pk", field)
    while chunk := list(rest[:CHUNK]):
        yield chunk
        rest = ordered.filter(pk__gt=chunk[-1][0])


@transaction.atomic
def _rewrite(rows: QuerySet[Any], field: str) -> int:
    locked = list(rows.select_for_update(skip_locked=True))
    for row in locked:
        setattr(row, field, _renewed(getattr(row, field)))
    return rows.model.objects.bulk_update(locked, [field])  # type: ignore[no-any-return]


def _renewed(value: Any) -> Any:
    if isinstance(value, dict):
        return value | {name: crypto.reseal(value[name]) for name in _IN_AUTHENTICATORS if name in value}
    return crypto.reseal(value)
