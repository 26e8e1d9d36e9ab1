"""Steers the sandbox's vendors, and which of them gets the email."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import InterfaceError, OperationalError, connection, transaction
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from apps.delivery.models import Pause
from apps.sandbox.process import RunningSandbox
from benchmarks.bench import DELAY
from benchmarks.faults.shape import PATIENCE
from benchmarks.faults.traffic import RATED

EMAIL = ("sendgrid", "ses", "smtp")
VENDORS = (*EMAIL, "twilio", "fcm", RATED)
SLOW = 1.0

when_postgres_is_up = retry(
    retry=retry_if_exception_type((OperationalError, InterfaceError)),
    wait=wait_fixed(0.2),
    stop=stop_after_delay(PATIENCE),
    after=lambda _: connection.close(),
    reraise=True,
)


class Vendors:
    def __init__(self, sandbox: RunningSandbox, seed: int) -> None:
        self._sandbox, self._seed = sandbox, seed
        self._lock = threading.Lock()
        self._slowed = 0
        self._trouble: dict[str, Any] = {}
        self._change()

    @contextmanager
    def slow(self) -> Iterator[None]:
        """Requests pile up, open and lined up, for a worker's fault to hit."""
        self._change(slowed=1)
        yield
        self._change(slowed=-1)

    @contextmanager
    def troubled(self, **trouble: Any) -> Iterator[None]:
        self._change(trouble=trouble)
        yield
        self._change(trouble={})

    @when_postgres_is_up
    def route_email(self, vendor: str) -> None:
        """Pauses the providers that come before it."""
        earlier = (self._sandbox.tables[kind]["name"] for kind in EMAIL[: EMAIL.index(vendor)])
        with transaction.atomic():
            Pause.objects.filter(kind=Pause.Kind.PROVIDER).delete()
            Pause.objects.bulk_create(Pause(kind=Pause.Kind.PROVIDER, name=name) for name in earlier)

    def _change(self, slowed: int = 0, trouble: dict[str, Any] | None = None) -> None:
        with self._lock:
            self._slowed += slowed
            self._trouble = self._trouble if trouble is None else trouble
            for vendor in VENDORS:
                self._seed += 1
                # Apple asks for 15 minutes' rest after a 5xx, which is longer than a run.
                own = {} if vendor == "apns" and "refuse" in self._trouble else self._trouble
                self._sandbox.behave(vendor, SLOW if self._slowed else DELAY, seed=self._seed, **own)
