from functools import partial

from benchmarks.bench import Bench
from benchmarks.product import PUSH_OFFER
from benchmarks.registry import Result, scenario
from benchmarks.web import through_api


@scenario("Notifier: pushes through POST /api/v1/notifications, one a request", beside=("baseline",))
def measure(bench: Bench) -> Result:
    return through_api(bench, "/api/v1/notifications", partial(map, PUSH_OFFER.request), count=20_000, connections=16)
