"""Housekeeping, timed by Celery beat. Every chore is idempotent, so two schedulers are safe; sending needs none."""

import logging
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from celery.beat import Scheduler
from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from apps.campaigns.imports import running
from apps.delivery import dead_letters, usage
from apps.history import partitions, tallies
from apps.operations import retention
from notifier import meters

logger = logging.getLogger(__name__)

CHORES: dict[str, tuple[float, Callable[[], object]]] = {
    "announce dead letters": (2, dead_letters.announce),
    "fold tallies": (2, tallies.fold),
    "run imports": (1, running.run_pending),
    "forget old usage": (3600, usage.forget_old),
    "create partitions": (600, lambda: partitions.create_ahead(timezone.now())),
    "drop expired history": (3600, lambda: retention.purge(timezone.now())),
}
"""Seconds between runs, and what to run."""


class Chore(threading.Thread):
    """Has a thread of its own, so that a long one holds up no other."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.due = threading.Event()
        self.start()

    def run(self) -> None:
        _, work = CHORES[self.name]
        while self.due.wait():
            self.due.clear()
            try:
                work()
                meters.stamp([("chore", self.name)])
            except Exception as error:
                meters.add({("chore_failures", self.name): 1})
                expected = isinstance(error, OperationalError | InterfaceError | OSError)
                logger.warning("Could not %s: %s", self.name, type(error).__name__, exc_info=not expected)
            finally:
                connection.close_if_unusable_or_obsolete()


class Housekeeping(Scheduler):
    """Runs each chore itself instead of publishing it, so that housekeeping goes on while the broker is down."""

    producer: Any = None

    def setup_schedule(self) -> None:
        long_ago = timezone.now() - timedelta(days=1)
        self._chores = {name: Chore(name) for name in CHORES}
        for name, (every, _) in CHORES.items():
            self.add(name=name, task=name, schedule=every, last_run_at=long_ago)

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        self._chores[entry.name].due.set()
        meters.stamp([("tick",)])
        meters.publish()
