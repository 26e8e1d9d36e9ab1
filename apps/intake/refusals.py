"""Keeps refused requests for support. A thread writes them, since a refused caller's transaction seldom commits."""

import logging
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

from django.db import connection

from apps.history.ids import new_ids
from apps.intake.models import Refusal
from apps.recipients.addresses import address_key, normal_email, normal_phone
from notifier.errors import Conflict, Invalid, Problem
from notifier.validation import storable

logger = logging.getLogger(__name__)

WINDOW = 3600
MOST = 5000
"""How many one process keeps in a window."""
MOST_ALIKE = 1000
"""How many of those may have the same template and problems, so that one broken caller does not hide the others."""

Refused = tuple[object, Invalid | Conflict]


class _Keeper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._writer = ThreadPoolExecutor(1, "refusals")  # Python waits for it at exit.
        self._unwritten: list[Refusal] = []
        self._alike: Counter[int] = Counter()
        self._kept, self._window_ends, self._warned = 0, 0.0, False

    def keep(self, refusals: Sequence[Refusal]) -> None:
        with self._lock:
            idle = not self._unwritten
            self._unwritten += filter(self._admits, refusals)
            if idle and self._unwritten:
                self._writer.submit(self._write)

    def flush(self) -> None:
        self._writer.submit(lambda: None).result()

    def _admits(self, refusal: Refusal) -> bool:
        if (now := time.monotonic()) >= self._window_ends:
            self._alike.clear()
            self._kept, self._window_ends, self._warned = 0, now + WINDOW, False
        fault = hash((refusal.template, refusal.problems))
        if self._kept >= MOST or self._alike[fault] >= MOST_ALIKE:
            if not self._warned:
                logger.warning("So many requests are being refused that not all are kept for support.")
            self._warned = True
            return False
        self._alike[fault] += 1
        self._kept += 1
        return True

    def _write(self) -> None:
        with self._lock:
            refusals, self._unwritten = self._unwritten, []
        try:
            for refusal in refusals:
                refusal.email, refusal.phone = _email_key(refusal.email), _phone_key(refusal.phone)
            Refusal.objects.bulk_create(refusals)
        except Exception as error:
            logger.warning("%d refused requests could not be kept: %s", len(refusals), type(error).__name__)
        finally:
            connection.close()


_keeper = _Keeper()
os.register_at_fork(after_in_child=_keeper.__init__)  # type: ignore[misc]


def record(refused: Sequence[Refused]) -> None:
    """Takes request bodies with their errors. It never waits for the database, and never raises."""
    try:
        ids = map(UUID, new_ids(len(refused)))
        _keeper.keep([_refusal(id_, body, error) for id_, (body, error) in zip(ids, refused, strict=True)])
    except Exception as error:
        logger.warning("A refused request could not be kept: %s", type(error).__name__)


def flush() -> None:
    """Waits until what has been recorded is written."""
    _keeper.flush()


def _refusal(id_: UUID, body: object, error: Invalid | Conflict) -> Refusal:
    problems = "; ".join(map(_without_values, error.problems)) if isinstance(error, Invalid) else str(error)
    return Refusal(
        id=id_,
        user_id=_text(body, "user_id"),
        event_id=_text(body, "event_id"),
        template=_text(body, "template_id"),
        email=_text(body, "to", "email") or _text(body, "recipient", "email"),
        phone=_text(body, "to", "phone") or _text(body, "recipient", "phone"),
        conflict=isinstance(error, Conflict),
        problems=storable(problems, 1000),
    )


def _without_values(problem: Problem) -> str:
    """The keys inside a param are part of its value."""
    return str(problem._replace(field=".".join(problem.field.split(".")[:2])))


def _text(value: object, *path: str) -> str:
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else None
    return storable(str(value), 255) if isinstance(value, str | int | UUID) else ""


def _email_key(text: str) -> str:
    try:
        return text and address_key(normal_email(text))
    except ValueError:
        return address_key(text.strip())


def _phone_key(text: str) -> str:
    try:
        return text and normal_phone(text)
    except ValueError:
        return re.sub(r"\D", "", text)
