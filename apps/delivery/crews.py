"""Runs calls on a bounded number of lasting tasks. A task and a semaphore for each call cost several times as much."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

logger = logging.getLogger(__name__)


class Crew:
    """Use it only on its event loop."""

    def __init__(self, most: int, work: Callable[..., Awaitable[None]]) -> None:
        self._most, self._work = most, work
        self._calls: deque[tuple[Any, ...]] = deque()
        self._tasks: list[asyncio.Task[None]] = []
        self._idle: dict[asyncio.Future[None], asyncio.Task[Any] | None] = {}

    def add(self, calls: Sequence[tuple[Any, ...]]) -> None:
        self._calls.extend(calls)
        for _ in calls:
            if self._idle:
                self._idle.popitem()[0].set_result(None)
            elif len(self._tasks) < self._most:
                self._tasks.append(asyncio.create_task(self._serve()))

    async def dismiss(self) -> None:
        """Ends those that have nothing to do."""
        idle = [task for task in self._idle.values() if task and task.cancel()]
        self._idle.clear()
        await asyncio.gather(*idle, return_exceptions=True)

    async def _serve(self) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        while True:
            while self._calls:
                try:
                    await self._work(*self._calls.popleft())
                except Exception:
                    logger.exception("A request failed within Notifier.")
            woken = loop.create_future()
            self._idle[woken] = task
            await woken
