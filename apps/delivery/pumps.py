"""A pump works one track on a thread of its own: it takes turns while work is due, and sleeps until it is woken."""

import logging
import math
import threading
import time
from bisect import insort
from dataclasses import dataclass
from typing import Protocol

from django.db import InterfaceError, OperationalError, connection

logger = logging.getLogger(__name__)

AFTER_ERROR = 0.5
LEEWAY = 2.0
"""How much earlier than its alarm a row may have been due."""


@dataclass(frozen=True)
class Turn:
    resume_from: float | None = None
    """The due time from which more work may be waiting. None when the track is drained."""
    pause: float = 0
    """Seconds to leave the track alone, even if it is rung."""
    alarm: float | None = None
    """A due time that comes too soon to be left to polling."""


class Stage(Protocol):
    def turn(self, floor: float) -> Turn:
        """Handle one batch of the work that fell due at or after `floor`."""


class Pump:
    def __init__(self, track: str, stage: Stage, stopping: threading.Event) -> None:
        self._track, self._stage, self._stopping = track, stage, stopping
        self._floor = math.inf
        self._alarms: list[float] = []
        self._woken = threading.Condition()
        self._thread = threading.Thread(target=self._run, name=track, daemon=True)
        self._thread.start()

    def wake(self, since: float) -> None:
        """There may be work that fell due at or after `since`."""
        with self._woken:
            self._floor = min(self._floor, since)
            self._woken.notify()

    def join(self) -> None:
        self.wake(0)
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._woken:
                timeout = max(self._alarms[0] - time.time(), 0) if self._alarms else None
                self._woken.wait_for(lambda: self._floor < math.inf, timeout)
                while self._alarms and self._alarms[0] <= time.time():
                    self._floor = min(self._floor, self._alarms.pop(0) - LEEWAY)
                if self._floor == math.inf:
                    continue
                floor, self._floor = self._floor, math.inf
            if self._stopping.is_set():
                connection.close()
                return
            turn = self._take_turn(floor)
            if turn.resume_from is not None:
                self.wake(turn.resume_from)
            if turn.alarm is not None:
                insort(self._alarms, turn.alarm)
            if turn.pause:
                self._stopping.wait(turn.pause)

    def _take_turn(self, floor: float) -> Turn:
        try:
            # Due times lose a little precision as floats.
            return self._stage.turn(floor - 0.001 if floor else 0.0)
        except (OperationalError, InterfaceError) as error:
            logger.warning("The database failed %s: %s", self._track, str(error).partition("\n")[0])
        except Exception:
            logger.exception("A batch of %s failed, and will be tried again.", self._track)
        finally:
            connection.close_if_unusable_or_obsolete()
        return Turn(floor, AFTER_ERROR)
