import psycopg

from benchmarks import product
from benchmarks.bench import Bench
from benchmarks.registry import Result, scenario


@scenario("Notifier: the campaign, while another connection holds a transaction open", beside=("campaign",))
def measure(bench: Bench) -> Result:
    with psycopg.connect(bench.postgres.url) as other:
        other.execute("SELECT pg_current_xact_id()")
        return product.campaign(bench, product.PUSH_OFFER, 100_000)
