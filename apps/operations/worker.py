"""The Celery worker. Its one task is the doorbell; the pipeline runs beside it, whether or not the broker is up."""

import logging
import resource
import time
import warnings
from contextlib import suppress
from typing import Any

from celery import bootsteps
from celery.signals import setup_logging
from celery.worker.consumer import Consumer
from django.db import connection, connections

from apps.delivery import broker, lanes
from apps.delivery.broker import app
from apps.intake.events import Listener
from apps.operations.pipeline import Pipeline
from apps.providers.configuration import configured
from notifier import collecting
from notifier.conf import conf

__all__ = ["app"]

logger = logging.getLogger(__name__)

CONNECTIONS = 12
RECONNECT_AFTER = 2
_UNUSED_STEPS = ("DelayedDelivery", "Mingle", "Gossip", "Heart", "Events", "Control", "Agent")

_running: list[Pipeline] = []
_listeners: list[Listener] = []


@app.task(name=broker.RING, shared=False)
def ring(track: str) -> None:
    for pipeline in _running:
        pipeline.engine.wake(track)


class LaneConsumer(Consumer):
    connection_errors: tuple[type[Exception], ...]

    class Blueprint(Consumer.Blueprint):  # type: ignore[misc,valid-type]
        # DelayedDelivery alone would declare 28 quorum queues, for a kind of waiting that Notifier never uses.
        default_steps = [step for step in Consumer.Blueprint.default_steps if not step.endswith(_UNUSED_STEPS)]

        def apply(self, parent: Any, **options: Any) -> Any:
            # Steps that others require come back. Mingle opens a connection of its own, whose failure ends the worker.
            alone = {"without_mingle": True, "without_gossip": True, "without_heartbeat": True}
            return super().apply(parent, **options | alone)

    def connect(self) -> Any:
        if self.restart_count > 0:
            # Queues are wiped one by one, and a subscription to one that is just going can be lost without a word.
            time.sleep(RECONNECT_AFTER)
        connected = super().connect()
        broker.DEAD_QUEUE(connected.default_channel).declare()
        return connected

    def create_task_handler(self, *args: Any, **kwargs: Any) -> Any:
        """A ring can still be read after shutdown has closed the pool. It is left for the broker to give to another."""
        handle = super().create_task_handler(*args, **kwargs)
        return lambda message: handle(message) if _running else None

    def on_decode_error(self, message: Any, exc: BaseException) -> None:
        """Celery would acknowledge the message, and so lose it."""
        logger.error("Dead-lettering a broker message that cannot be read: %s", exc)
        message.reject_log_error(logger, self.connection_errors)


class RunPipeline(bootsteps.StartStopStep):
    def start(self, parent: Any) -> None:
        conf().require("broker_url", "redis_url")
        served = [name.removeprefix(broker.PREFIX) for name in app.amqp.queues.consume_from]
        # Celery would advise this on every lost connection. It concerns long tasks, and there are none.
        warnings.filterwarnings("ignore", r"(?s).*worker_cancel_long_running_tasks")
        _fit_process()
        _running.append(Pipeline(served, configured()))
        _running[0].engine.start()
        # These queues hold plain JSON, which Celery must not take for its own messages.
        app.amqp.queues.deselect([queue.name for queue in broker.EVENT_QUEUES])
        _listeners.extend(Listener(lane) for lane in served if lane in lanes.EVENTS)
        collecting.settle()

    def close(self, parent: Any) -> None:
        """Runs as soon as shutdown begins, so a broker that hangs cannot hold up the drain."""
        for listener in _listeners:
            listener.stop()
        while _running:
            _running.pop().stop()
        while _listeners:
            _listeners.pop().join()


def _fit_process() -> None:
    # Each open request is a socket.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (65536 if most == resource.RLIM_INFINITY else most, most))
    # A thread for each track shares a few connections, taking one for a turn at a time.
    connection.close()
    database = connections.settings[connection.alias]
    pool = {"min_size": 2, "max_size": CONNECTIONS, "timeout": 2, "reconnect_timeout": 3}
    database.update(CONN_MAX_AGE=0, CONN_HEALTH_CHECKS=True, OPTIONS={**database["OPTIONS"], "pool": pool})


@setup_logging.connect
def _keep_djangos_logging(**_: Any) -> None:
    """Celery leaves logging alone once this signal has a receiver."""


app.conf.worker_consumer = f"{__name__}:LaneConsumer"
app.steps["worker"].add(RunPipeline)
