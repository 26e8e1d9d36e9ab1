"""The process's one event loop, on which every request to a provider runs. No thread waits for a vendor."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar

import uvloop
from tenacity import AsyncRetrying, retry_if_result, stop_after_attempt, wait_random

from apps.delivery.attempts import Attempt
from apps.delivery.crews import Crew
from apps.delivery.flights import Flight
from apps.delivery.outlets import Outlet
from apps.providers.base import Message, Outcome, Provider, Result
from notifier.validation import storable

logger = logging.getLogger(__name__)

QUICK_RETRY_WITHIN = 0.2
TIMEOUTS_A_GROUP = 6
"""An adapter ends its own requests; this many of its time-outs later, one that has not is given up on."""

T = TypeVar("T")
Messages = Sequence[Message[Any]]


class Dispatcher:
    def __init__(self, landed: Callable[[Flight, list[Attempt]], None]) -> None:
        self._landed = landed
        self._loop = uvloop.new_event_loop()
        self._crews: dict[Outlet, Crew] = {}
        self._deadlines: dict[Any, float] = {}
        self._loop.call_soon(self._watch)
        self._thread = threading.Thread(target=self._loop.run_forever, name="requests", daemon=True)
        self._thread.start()
        self.stopping = False
        """Once set, what has not started is handed back untouched."""

    def launch(self, flight: Flight) -> None:
        groups: list[Messages] = [[message] for message in flight.messages] if flight.inquiry else []
        try:
            groups = groups or list(flight.outlet.provider.group(flight.messages))
        except Exception:
            logger.exception("Provider %s could not group its messages.", flight.outlet.provider.name)
            groups = [[message] for message in flight.messages]
        flight.messages = []
        self._loop.call_soon_threadsafe(self._start, flight, groups)

    def close(self, providers: Iterable[Provider[Any]]) -> None:
        async def close_all() -> None:
            await asyncio.gather(*(crew.dismiss() for crew in self._crews.values()))
            closing = (asyncio.wait_for(provider.close(), 2) for provider in providers)
            await asyncio.gather(*closing, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(close_all(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _start(self, flight: Flight, groups: list[Messages]) -> None:
        if (crew := self._crews.get(flight.outlet)) is None:
            crew = self._crews[flight.outlet] = Crew(flight.outlet.provider.concurrency, self._fly)
        crew.add([(flight, group) for group in groups])

    def _watch(self) -> None:
        """One timer for all requests: a timer for each took a tenth of a worker's time."""
        now = time.monotonic()
        for task in [task for task, deadline in self._deadlines.items() if deadline < now]:
            task.cancel()
        self._loop.call_later(1, self._watch)

    async def _watched(self, provider: Provider[Any], call: Awaitable[T]) -> T:
        task = asyncio.current_task(self._loop)
        self._deadlines[task] = time.monotonic() + provider.settings.timeout * TIMEOUTS_A_GROUP
        try:
            return await call
        except asyncio.CancelledError:
            if task:
                task.uncancel()  # It goes on to other requests.
            raise TimeoutError from None
        finally:
            del self._deadlines[task]

    async def _fly(self, flight: Flight, group: Messages) -> None:
        if flight.inquiry:
            await self._inquire(flight, group[0])
        elif refused := await self._request(flight, group):
            await self._retry_once(flight, refused)
        self._landed(flight, [flight.open[message.id] for message in group])

    async def _inquire(self, flight: Flight, message: Message[Any]) -> None:
        provider, attempt = flight.outlet.provider, flight.open[message.id]
        attempt.at = attempt.ended_at = time.time()
        if self.stopping:
            attempt.ended_at = attempt.job.claim.doubted_at or 0  # Not having asked must not end the wait.
            return
        try:
            listed = await self._watched(provider, provider.look_up(message, attempt.job.claim.tried_at or 0))
            attempt.listed = None if listed is None else [storable(id_, 255) for id_ in listed]
        except Exception:
            logger.exception("Provider %s raised instead of answering.", provider.name)

    async def _retry_once(self, flight: Flight, refused: Messages) -> None:
        """Tenacity joins in only after a refusal: on the happy path it would cost as much as the request."""
        retrying = AsyncRetrying(
            retry=retry_if_result(bool),
            stop=stop_after_attempt(2),
            wait=wait_random(0, QUICK_RETRY_WITHIN),
            retry_error_callback=lambda state: None,
        )

        async def attempt() -> Messages:
            return refused if retrying.statistics["attempt_number"] == 1 else await self._request(flight, refused)

        await retrying(attempt)

    async def _request(self, flight: Flight, messages: Messages) -> Messages:
        """Send, note the outcomes, and return the messages that are worth a quick retry."""
        provider, started = flight.outlet.provider, time.time()
        messages = [message for message in messages if started < message.expires_at]
        if self.stopping or not messages or not flight.may_start():
            return ()
        try:
            answers = list(zip(messages, await self._watched(provider, provider.send(messages)), strict=True))
        except Exception as error:
            logger.exception("Provider %s raised instead of answering.", provider.name)
            fault = Outcome(Result.UNKNOWN, f"The adapter failed with {type(error).__name__}.")
            answers = [(message, fault) for message in messages]
        refused, ended = [], time.time()
        for message, outcome in answers:
            attempt = flight.open[message.id]
            attempt.at, attempt.ended_at, attempt.outcome = started, ended, outcome
            if outcome.result is Result.RETRY and outcome.retry_after is None:
                refused.append(message)
        return refused
