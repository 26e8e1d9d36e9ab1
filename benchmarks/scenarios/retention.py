import itertools
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from apps.delivery import waiting
from apps.history import partitions
from apps.history.ids import first_id_at
from apps.history.models import Delivery
from apps.operations import retention
from benchmarks import filling, product
from benchmarks.audience import Person
from benchmarks.bench import Bench
from benchmarks.errors import BenchmarkFailed
from benchmarks.latency import describe_waits, paced
from benchmarks.processes import Group, calling, wait_for_release
from benchmarks.product import LOGIN_CODE, PUSH_OFFER
from benchmarks.registry import Result, scenario
from notifier import sql
from notifier.conf import conf

CODES_A_SECOND, PUSHES_A_CODE = 20, 50
CALM_SECONDS, LONGEST_SECONDS = 60, 400


@scenario(
    "Notifier: the campaign beside ten million deliveries, and then dropping those under load", beside=("campaign",)
)
def measure(bench: Bench) -> Result:
    try:
        filling.fill(bench.scaled(10_400_000), bench.scaled(1_000_000))
        sql.run("CHECKPOINT")
        campaign = product.campaign(bench, PUSH_OFFER, 100_000)
        return Result(campaign.figure, [*campaign.notes, *_drop(bench)], campaign.rate)
    finally:
        filling.clear()


def purge() -> None:
    """As the scheduler will once all before today has expired."""
    wait_for_release()
    retention.purge(_midnight() + timedelta(conf().retention_days))


def _drop(bench: Bench) -> list[str]:
    turns = (CALM_SECONDS + LONGEST_SECONDS) * CODES_A_SECOND
    logins, crowd = (
        iter(product.recipients(LOGIN_CODE, turns)),
        iter(product.recipients(PUSH_OFFER, turns * PUSHES_A_CODE)),
    )
    unfinished = Delivery.objects.earliest("pk").pk
    waiting.add([waiting.Entry(str(unfinished), "email.low", wait=24 * 3600)])
    product.vacuum()
    before = _old_history()
    with product.workers(bench, PUSH_OFFER, LOGIN_CODE) as workers, bench.running([calling(purge)]) as purger:
        began = time.monotonic()
        calm = _load(bench, workers, logins, crowd, lambda: time.monotonic() < began + CALM_SECONDS)
        purger.release()
        began = time.monotonic()
        busy = _load(bench, workers, logins, crowd, lambda: purger.members[0].running)
        seconds = time.monotonic() - began
        if purger.members[0].running:
            raise BenchmarkFailed(f"Dropping took more than {LONGEST_SECONDS} s.")
    after, spared = _old_history(), Delivery.objects.filter(pk=unfinished).exists()
    waiting.remove([str(unfinished)])
    if not spared:
        raise BenchmarkFailed("An unfinished delivery was dropped.")
    return [
        f"{before[0] - after[0]:,} deliveries and their notifications were dropped in {seconds:.0f} s",
        f"their tables shrank from {before[1] / 1e6:,.0f} MB to {after[1] / 1e6:,.0f}; one day had unfinished work",
        f"login codes beside {CODES_A_SECOND * PUSHES_A_CODE:,} pushes a second, before: {calm}",
        f"and while dropping: {busy}",
    ]


def _load(
    bench: Bench, workers: Group, logins: Iterator[Person], crowd: Iterator[Person], going: Callable[[], bool]
) -> str:
    called = {}
    with bench.counting([], workers) as run:
        for person in itertools.takewhile(lambda _: going(), paced(logins, CODES_A_SECOND)):
            called[person.address] = time.time()
            LOGIN_CODE.notify(person)
            PUSH_OFFER.notify_many(some := list(itertools.islice(crowd, PUSHES_A_CODE)))
            run.expected += (one.address for one in (person, *some))
    return describe_waits(called, run.arrived)


def _old_history() -> tuple[int, int]:
    """Deliveries before today, and the bytes that they and their events take."""
    old = [name for table in partitions.TABLES for name, *_ in partitions.ending_by(table, _midnight())]
    count = Delivery.objects.filter(pk__lt=first_id_at(_midnight())).count()
    return count, sum(
        sql.run("SELECT pg_total_relation_size(%(name)s::regclass)", {"name": name})[0][0] for name in old
    )


def _midnight() -> datetime:
    return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
