from benchmarks import product
from benchmarks.bench import Bench
from benchmarks.registry import Result, scenario


@scenario("Notifier: a campaign of personalised marketing pushes", beside=("baseline", "ceiling"))
def measure(bench: Bench) -> Result:
    return product.campaign(bench, product.PUSH_OFFER, 100_000)
