"""A web process's one subscription to hints."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing

import orjson
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from apps.inbox import hints
from notifier.conf import conf

logger = logging.getLogger(__name__)

PATIENCE = 1.0
"""After this much silence Redis is pinged, and after as much again it is taken for dead."""


class Subscription:
    def __init__(self, on_hint: Callable[[list[str]], None], on_change: Callable[[], None]) -> None:
        self.up = False
        self._on_hint, self._on_change = on_hint, on_change

    async def keep(self) -> None:
        warned = False
        while conf().redis_url:
            try:
                await self._listen()
            except (RedisError, OSError, orjson.JSONDecodeError) as error:
                if self.up or not warned:
                    logger.warning("Inboxes are polled until Redis answers: %s", error)
                warned = True
            if self.up:
                self.up = False
                self._on_change()
            await asyncio.sleep(PATIENCE)

    async def _listen(self) -> None:
        client = Redis.from_url(
            conf().redis_url,
            socket_timeout=2 * PATIENCE,
            socket_connect_timeout=2 * PATIENCE,
            retry=Retry(NoBackoff(), 0),
        )
        async with aclosing(client), client.pubsub() as pubsub:
            await pubsub.subscribe(hints.channel())
            pinged = False
            while True:
                message = await pubsub.get_message(timeout=PATIENCE)
                if message is None:
                    if pinged:
                        raise TimeoutError("It did not answer a ping.")
                    await pubsub.ping()
                elif message["type"] == "message":
                    self._on_hint(orjson.loads(message["data"]))
                elif message["type"] == "subscribe":
                    self.up = True
                    self._on_change()
                pinged = message is None
