from benchmarks import product
from benchmarks.bench import Bench
from benchmarks.registry import Result, scenario


@scenario("Notifier: the same campaign, to ten times as many", beside=("baseline", "ceiling", "campaign"))
def measure(bench: Bench) -> Result:
    return product.campaign(bench, product.PUSH_OFFER, 1_000_000)
