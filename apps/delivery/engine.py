"""Runs a worker's tracks. A doorbell wakes them at once; polling finds the rest, and all work if the broker is down."""

import logging
import threading
import time
from collections.abc import Callable, Iterable

from django.db import connection

from apps.delivery import doorbell, lanes, waiting
from apps.delivery.pumps import Pump, Stage
from notifier import meters, sql

logger = logging.getLogger(__name__)

POLL_EVERY = 0.5
RECENT = 2.0
"""How far back a ring makes a claim look. Work that was committed later than that after it fell due is polled for."""
RECENT_IF_CRITICAL = 300.0
SWEEP_SHARE = 0.03
"""The most of its time that the poller spends on looking all the way back."""
SWEEP_AT_LEAST_EVERY = 10.0


class Engine:
    def __init__(self, served: Iterable[str], stage_for: Callable[[str], Stage]) -> None:
        self._lanes = list(served)
        self._tracks = [track for lane in self._lanes for track in lanes.tracks_of(lane)]
        self._stage_for = stage_for
        self._pumps: dict[str, Pump] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._poller = threading.Thread(target=self._poll, name="poll", daemon=True)

    def start(self) -> None:
        self._poller.start()

    def stop(self) -> None:
        """Take no new turns, and wait for those under way."""
        with self._lock:
            self._stopping.set()
        for pump in self._pumps.values():
            pump.join()
        self._poller.join()

    def wake(self, track: str, since: float | None = None) -> None:
        with self._lock:
            if track not in self._tracks or self._stopping.is_set():
                return
            if track not in self._pumps:
                self._pumps[track] = Pump(track, self._stage_for(track), self._stopping)
        self._pumps[track].wake(_recently(track) if since is None else since)

    def announce(self, track: str, *, plenty: bool) -> None:
        """This process has added work to a track. Other workers are rung only if it cannot do that work itself."""
        self.wake(track)
        if plenty or track not in self._tracks:
            doorbell.ring([track])

    def _poll(self) -> None:
        sweep_at = 0.0
        failing = False
        while not self._stopping.is_set():
            started = time.monotonic()
            sweep = started >= sweep_at
            try:
                with sql.batch():
                    due = waiting.first_due({track: 0 if sweep else _recently(track) for track in self._tracks})
                if sweep:
                    sweep_at = started + min((time.monotonic() - started) / SWEEP_SHARE, SWEEP_AT_LEAST_EVERY)
                for track, since in due.items():
                    self.wake(track, since)
                meters.stamp(("polled", lane) for lane in self._lanes)
                failing = False
            except Exception as error:
                if not failing:
                    logger.warning("Cannot poll for work: %s", error)
                failing = True
            finally:
                connection.close_if_unusable_or_obsolete()
            meters.publish()
            self._stopping.wait(POLL_EVERY)
        connection.close()


def _recently(track: str) -> float:
    return time.time() - (RECENT_IF_CRITICAL if ".critical" in track else RECENT)
