"""Tells web processes, through Redis, whose inboxes have changed. They read the change itself from Postgres."""

from collections.abc import Collection
from contextlib import suppress

import orjson
from django.db import transaction
from redis import RedisError

from notifier.conf import conf
from notifier.redis_link import key, link


def channel() -> str:
    return key("inbox")


def send(user_ids: Collection[str]) -> None:
    """Once the transaction has committed. A lost hint only delays the news."""

    def publish() -> None:
        with suppress(RedisError):
            link().publish(channel(), orjson.dumps(list(user_ids)))

    if conf().redis_url:
        transaction.on_commit(publish)
