import time

from apps.campaigns import lifecycle
from benchmarks import product
from benchmarks.bench import Bench
from benchmarks.latency import describe_waits, paced
from benchmarks.product import LOGIN_CODE, PUSH_OFFER
from benchmarks.registry import Result, scenario

PER_SECOND = 20
MOST_CODES = 120 * PER_SECOND


@scenario(f"Notifier: from notify() to the provider, for {PER_SECOND} login codes a second during a campaign")
def measure(bench: Bench) -> Result:
    crowd = product.recipients(PUSH_OFFER, bench.scaled(200_000))
    logins = product.recipients(LOGIN_CODE, MOST_CODES)
    campaign_id, called = product.draft(PUSH_OFFER, crowd), {}
    with product.workers(bench, PUSH_OFFER, LOGIN_CODE) as workers, bench.counting(crowd, workers) as run:
        lifecycle.start(campaign_id)
        for person in paced(logins, PER_SECOND):
            run.expected.append(person.address)
            called[person.address] = time.time()
            LOGIN_CODE.notify(person)
            if bench.received() >= len(crowd):
                break
    rate = len(crowd) / (max(run.arrived[person.address] for person in crowd) - run.started)
    return Result(
        describe_waits(called, run.arrived),
        [f"{len(called):,} codes by SMS, while {len(crowd):,} pushes left at {rate:,.0f}/s"],
    )
