"""Notifier's Celery app, and what it keeps in RabbitMQ: a quorum queue for each lane, and their exchanges."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from celery import Celery
from kombu import Connection, Exchange, Producer, Queue, binding

from apps.delivery import lanes
from notifier.conf import conf

PREFIX = "notifier."
RING = "notifier.ring"
RINGS_KEPT = 100
DELIVERY_LIMIT = 20
DEAD_LETTERS_KEPT = 100_000
_PATIENCE: dict[str, Any] = {"retry": False, "timeout": 2, "confirm_timeout": 2}

# A full lane drops its oldest ring, and RabbitMQ dead-letters that too. Matching on the reason keeps those out.
DEAD_EXCHANGE = Exchange("notifier.dead", "headers")
DEAD_QUEUE = Queue(
    "notifier.dead",
    bindings=[
        binding(DEAD_EXCHANGE, arguments={"x-match": "all-with-x", **match})
        for match in (
            {"x-first-death-reason": "rejected"},
            {"x-first-death-reason": "delivery_limit"},
            {"kind": "delivery"},
            {"kind": "event"},
        )
    ],
    queue_arguments={"x-queue-type": "quorum", "x-max-length": DEAD_LETTERS_KEPT},
)
_LANE_ARGUMENTS = {
    "x-queue-type": "quorum",
    "x-max-length": RINGS_KEPT,
    "x-overflow": "drop-head",
    "x-delivery-limit": DELIVERY_LIMIT,
    "x-dead-letter-exchange": DEAD_EXCHANGE.name,
}
_LANE_EXCHANGE = Exchange("notifier.lanes", "direct")

EVENTS_EXCHANGE = Exchange("notifier.events", "topic")
CRITICAL_KEY = "critical"
# These hold requests, not rings, so they drop nothing. RabbitMQ 4 would after 20 deliveries, and 3 has no "unlimited".
_EVENT_ARGUMENTS = {"x-queue-type": "quorum", "x-delivery-limit": 1_000_000_000}
EVENT_QUEUES = [
    Queue(PREFIX + lane, EVENTS_EXCHANGE, key, queue_arguments=_EVENT_ARGUMENTS)
    for lane, key in zip(lanes.EVENTS, (CRITICAL_KEY, "#"), strict=True)
]

# Not the process's current app, and without the Django fix-up: a host project's own Celery app stays as it is.
app = Celery("notifier", set_as_current=False, fixups=[], backend="disabled")
app.add_defaults(
    lambda: {
        # Unlike broker_url, these are not overridden by a host's CELERY_BROKER_URL.
        "broker_read_url": conf().broker_url,
        "broker_write_url": conf().broker_url,
        "broker_heartbeat": 10,
        "broker_connection_timeout": 2,
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "broker_channel_error_retry": True,
        "broker_transport_options": {"confirm_publish": True, "read_timeout": 5, "write_timeout": 5, "max_retries": 0},
        "task_queues": [
            *(
                Queue(PREFIX + lane, _LANE_EXCHANGE, lane, queue_arguments=_LANE_ARGUMENTS)
                for lane in lanes.LANES
                if lane not in lanes.EVENTS
            ),
            *EVENT_QUEUES,
        ],
        "task_default_queue": PREFIX + lanes.LANES[0],
        "task_create_missing_queues": False,
        "task_acks_late": True,
        "task_acks_on_failure": False,
        "task_ignore_result": True,
        "worker_pool": "threads",
        "worker_concurrency": 2,
        "worker_prefetch_multiplier": 32,
        "worker_enable_remote_control": False,
        "worker_hijack_root_logger": False,
        "worker_redirect_stdouts": False,
    }
)


def connection(failures: int, heartbeat: int | None = None, **transport_options: Any) -> Connection:
    """Not yet open. It never retries, so each failure so far takes it to the next of a cluster's nodes."""
    beat = app.conf.broker_heartbeat if heartbeat is None else heartbeat
    link = app.connection_for_write(heartbeat=beat, transport_options=transport_options)
    if link.alt:
        link.switch(link.alt[failures % len(link.alt)])
    return link


class _Line(threading.local):
    """A thread's own connection for publishing."""

    connection: Connection | None = None
    pid = 0
    failures = 0

    @contextmanager
    def producer(self) -> Iterator[Producer]:
        if self.connection is None or self.pid != os.getpid():
            # Nothing reads from it between messages, so it could not keep up a heartbeat.
            self.connection, self.pid = connection(self.failures, heartbeat=0), os.getpid()
        try:
            yield Producer(self.connection.default_channel, auto_declare=False)
        except Exception:
            broken, self.connection = self.connection, None
            self.failures += 1
            broken.collect()
            raise


_line = _Line()


def ring(tracks: Iterable[str]) -> None:
    with _line.producer() as producer:
        for track in tracks:
            queue = PREFIX + lanes.lane_of(track)
            app.send_task(RING, (track,), queue=queue, producer=producer, ignore_result=True, **_PATIENCE)


def announce_dead(letters: Iterable[dict[str, str]]) -> None:
    with _line.producer() as producer:
        producer.maybe_declare(DEAD_QUEUE)
        for letter in letters:
            producer.publish(letter, exchange=DEAD_EXCHANGE, headers={"kind": "delivery"}, **_PATIENCE)
