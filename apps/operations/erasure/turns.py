"""How erasure takes turns with workers."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from django.db import OperationalError, transaction
from psycopg.errors import DeadlockDetected, LockNotAvailable
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from notifier import sql
from notifier.errors import Unavailable

PATIENCE = 30
"""Seconds that one step may be kept waiting."""

P = ParamSpec("P")
T = TypeVar("T")

# Each turn of a worker starts with a claim, which takes this lock until the turn's transaction ends.
_IN_TURN = """
    SELECT virtualtransaction FROM pg_locks
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND relation = 'notifier_delivery_waiting'::regclass AND mode = 'RowShareLock' AND pid <> pg_backend_pid()
"""


class NotYet(Exception):
    """A step has to wait for a worker."""


def take(step: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """In a transaction that gives way, long before Postgres would look for a deadlock, and is then tried again."""

    def attempt() -> T:
        with transaction.atomic():
            sql.run("SET LOCAL lock_timeout = '200ms'")
            return step(*args, **kwargs)

    return _patiently(attempt)


def wait_for_workers() -> None:
    """Until every turn that has begun has ended. It takes no lock."""
    begun = set(sql.run(_IN_TURN))

    def look() -> None:
        if begun and not begun.isdisjoint(sql.run(_IN_TURN)):
            raise NotYet

    _patiently(look)


def _patiently(attempt: Callable[[], T]) -> T:
    def give_up(_: object) -> None:
        raise Unavailable("This person is not fully erased yet, since some of their data is in use. Erase them again.")

    retrying = Retrying(
        retry=retry_if_exception(_passes),
        wait=wait_random(0.01, 0.1),
        stop=stop_after_delay(PATIENCE),
        retry_error_callback=give_up,
    )
    return retrying(attempt)


def _passes(error: BaseException) -> bool:
    locked = isinstance(error, OperationalError) and isinstance(error.__cause__, LockNotAvailable | DeadlockDetected)
    return locked or isinstance(error, NotYet)
