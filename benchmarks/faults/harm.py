"""The faults. Each restarts only what it has itself ended, as a supervisor would."""

import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import connection
from kombu import Connection

from apps.delivery import broker, lanes
from benchmarks.errors import BenchmarkFailed
from benchmarks.faults.rig import Rig, tail
from benchmarks.faults.shape import EVIDENCE, LAST_CHANCE, LEASE, PATIENCE
from benchmarks.faults.traffic import RATED
from benchmarks.faults.vendors import when_postgres_is_up
from benchmarks.faults.verdict import Span
from notifier.local.process import Process
from notifier.local.servers import RabbitMQ

PILE_UP = 2
DOWN = 2
PAST_A_LEASE = LEASE + 1
UNTIL_SETTLED = LEASE + LAST_CHANCE + EVIDENCE + 2

TROUBLES: dict[str, dict[str, Any]] = {
    "providers hang": {"hang": 0.1},
    "providers answer 429": {"refuse": "throttled", "share": 0.2},
    "providers answer 5xx": {"refuse": ["unavailable", "server_error", "server_error_after"], "share": 0.2},
    "providers lose replies": {"lose": 0.2},
}
RECEIPTS = {"early": "early", "twice": "twice", "shuffled": "out of order", "never": "never"}


def kill_worker(rig: Rig, worker: Process) -> None:
    with _busy(rig, worker):
        rig.note("kill -9 on a worker")
        worker.kill()
    worker.launch()


def terminate_workers(rig: Rig, *workers: Process) -> None:
    with _busy(rig, *workers):
        for worker in workers:
            rig.note("SIGTERM on a worker")
            worker.ask_to_stop()
    for worker in workers:
        expect_to_stop(worker)
        worker.launch()


def expect_to_stop(member: Process) -> None:
    status = None
    with suppress(subprocess.TimeoutExpired):
        status = member.child.wait(PATIENCE) if member.child else None
    if status not in (0, -signal.SIGTERM):  # The second is how one ends that has not finished starting.
        raise BenchmarkFailed(f"{member.name} did not stop cleanly on SIGTERM (status {status}).\n{tail(member)}")


def freeze_worker(rig: Rig, worker: Process, seconds: float) -> None:
    with _busy(rig, worker):
        rig.note(f"SIGSTOP on a worker for {seconds} s")
        _signal(worker, signal.SIGSTOP)
        began = time.time()
    time.sleep(seconds)
    rig.freezes.append(Span(began, time.time()))
    _signal(worker, signal.SIGCONT)


def kill_web(rig: Rig) -> None:
    _crash(rig, rig.web, "kill -9 on the web process")


def kill_scheduler(rig: Rig) -> None:
    _crash(rig, rig.scheduler, "kill -9 on the scheduler")


def run_two_schedulers(rig: Rig) -> None:
    rig.note("two schedulers at once")
    rig.second_scheduler.launch()
    time.sleep(6)
    rig.expect_running(rig.scheduler, rig.second_scheduler)
    rig.second_scheduler.kill()


def stop_postgres(rig: Rig) -> None:
    rig.note("Postgres stopped with -m immediate")
    rig.bench.postgres.stop_immediately()
    time.sleep(DOWN)
    rig.bench.postgres.start()


@when_postgres_is_up
def cut_postgres_connections(rig: Rig) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )
    rig.note("Postgres's connections cut")


@contextmanager
def broker_down(rig: Rig, *nodes: RabbitMQ) -> Iterator[None]:
    rig.note("RabbitMQ killed and restarted" if len(nodes) == len(rig.nodes) else "a broker node killed and restarted")
    rig.expect_running(*nodes)
    for node in nodes:
        node.kill()
    yield
    for node in nodes:
        node.launch()
    for node in nodes:
        node.wait_ready()


@contextmanager
def broker_silent(rig: Rig) -> Iterator[None]:
    rig.note("RabbitMQ's connections silently dead")
    for proxy in rig.proxies:
        proxy.fall_silent()
    yield
    for proxy in rig.proxies:
        proxy.come_back()


def wipe_queues(rig: Rig, *, delete: bool) -> None:
    def wipe() -> bool:
        with Connection(rig.nodes[0].url) as link, suppress(*link.connection_errors):
            for queue in (broker.DEAD_QUEUE.name, *(broker.PREFIX + lane for lane in lanes.LANES)):
                channel: Any = link.channel()
                with suppress(*link.channel_errors):  # It may not have been declared again yet.
                    (channel.queue_delete if delete else channel.queue_purge)(queue)
            return True
        return False

    rig.note(f"RabbitMQ's queues {'deleted' if delete else 'purged'}")
    rig.wait_for("RabbitMQ to wipe its queues", wipe)


def restart_redis(rig: Rig) -> None:
    rig.note("Redis restarted empty")
    rig.bench.redis.start()


@contextmanager
def redis_down(rig: Rig, fault: str) -> Iterator[None]:
    rig.note(fault)
    rig.bench.redis.kill()
    began, before = time.time(), rig.bench.sandbox.counts()[RATED].accepted
    yield
    taken = rig.bench.sandbox.counts()[RATED].accepted - before
    rig.redis_outages.append((Span(began, time.time()), taken))
    rig.bench.redis.start()


@contextmanager
def providers_troubled(rig: Rig, fault: str) -> Iterator[None]:
    rig.note(fault)
    with rig.vendors.troubled(**TROUBLES[fault]):
        yield


@contextmanager
def receipts_troubled(rig: Rig, how: str, seed: int) -> Iterator[None]:
    rig.note(f"receipts come {RECEIPTS[how]}")
    rig.bench.sandbox.send_receipts(rig.web_url, seed=seed, **{how: 0.3})
    yield
    rig.bench.sandbox.send_receipts(rig.web_url)


@contextmanager
def _busy(rig: Rig, *workers: Process) -> Iterator[None]:
    with rig.vendors.slow():
        time.sleep(PILE_UP)
        rig.expect_running(*workers)
        yield


def _crash(rig: Rig, member: Process, fault: str) -> None:
    rig.expect_running(member)
    rig.note(fault)
    member.launch()


def _signal(member: Process, number: signal.Signals) -> None:
    if member.child:
        member.child.send_signal(number)


def pause_campaigns(rig: Rig) -> None:
    rig.note("campaigns paused and resumed")
    rig.campaigns.pause_and_resume()
