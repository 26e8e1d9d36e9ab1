from benchmarks import product
from benchmarks.bench import Bench
from benchmarks.registry import Result, scenario


@scenario("Notifier: personalised marketing pushes, through notify_many", beside=("baseline", "ceiling"))
def measure(bench: Bench) -> Result:
    return product.many(bench, product.PUSH_OFFER, 100_000)
