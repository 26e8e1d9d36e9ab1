"""The sending side of one worker process: its providers, its event loop and its recorder."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any

from apps.delivery import lanes
from apps.delivery.dispatcher import Dispatcher
from apps.delivery.flights import Flight
from apps.delivery.gates import Gate
from apps.delivery.outlets import Outlet
from apps.delivery.recorder import Recorder
from apps.delivery.sender import Sender
from apps.providers.base import Provider
from notifier import meters

logger = logging.getLogger(__name__)

STORE_WITHIN = 20
"""Seconds to keep trying the database at shutdown, after the last request has had its time."""


class Sending:
    def __init__(self, providers: Sequence[Provider[Any]], wake: Callable[[str], None]) -> None:
        self._gates = [Gate(provider) for provider in providers]
        self._recorder = Recorder(wake)
        self._dispatcher = Dispatcher(self._recorder.landed)
        self._recording = threading.Thread(target=self._recorder.run, name="results", daemon=True)
        self._recording.start()

    def sender(self, track: str) -> Sender:
        channel, priority, platform = lanes.split(track)
        gates = [gate for gate in self._gates if (gate.provider.channel, gate.provider.platform) == (channel, platform)]
        return Sender(track, [Outlet(gate, priority) for gate in gates], self._launch)

    def drain(self) -> None:
        """Once no sender takes turns any more: let open requests end, and store every result."""
        self._dispatcher.stopping = True
        self._recorder.stop()
        self._recording.join(max((gate.provider.settings.timeout for gate in self._gates), default=0) + STORE_WITHIN)
        if self._recording.is_alive():
            logger.error("Stopping with results that could not be stored. Their leases will run out.")
        meters.publish(now=True)
        self._dispatcher.close(gate.provider for gate in self._gates)

    def _launch(self, flight: Flight) -> None:
        self._recorder.watch(flight)
        self._dispatcher.launch(flight)
