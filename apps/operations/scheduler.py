"""Housekeeping, timed by Celery beat. Every chore is idempotent, so two schedulers are safe; sending needs none."""

import logging
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from celery.beat import Scheduler
from django.db import connection
from django.utils import timezone

from apps.delivery import dead_letters, usage
from apps.history import partitions, tallies

logger = logging.getLogger(__name__)

CHORES: dict[str, tuple[float, Callable[[], None]]] = {
    "announce dead letters": (2, dead_letters.announce),
    "fold tallies": (2, tallies.fold),
    "forget old usage": (3600, usage.forget_old),
    "create partitions": (600, lambda: partitions.create_ahead(timezone.now())),
}
"""Seconds between runs, and what to run."""


class Housekeeping(Scheduler):
    """Runs each chore itself instead of publishing it, so that housekeeping goes on while the broker is down."""

    producer: Any = None

    def setup_schedule(self) -> None:
        long_ago = timezone.now() - timedelta(days=1)
        for name, (every, _) in CHORES.items():
            self.add(name=name, task=name, schedule=every, last_run_at=long_ago)

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        try:
            CHORES[entry.name][1]()
        except Exception as error:
            logger.warning("Could not %s: %s", entry.name, error)
        finally:
            connection.close_if_unusable_or_obsolete()
