import time
from typing import Any

import orjson
from amqp import Message

from apps.delivery import broker
from benchmarks import product
from benchmarks.audience import Person
from benchmarks.bench import Bench
from benchmarks.product import PUSH_OFFER
from benchmarks.registry import Result, scenario


@scenario("Notifier: pushes published one by one to the exchange notifier.events", beside=("baseline",))
def measure(bench: Bench) -> Result:
    warm_up = product.recipients(PUSH_OFFER, product.WARM_UP)
    people = product.recipients(PUSH_OFFER, bench.scaled(50_000))
    with product.workers(bench) as workers, broker.connection(0, heartbeat=0, confirm_publish=False) as link:
        channel = link.default_channel
        for queue in broker.EVENT_QUEUES:
            queue(channel).declare()
        with bench.counting(warm_up, workers):
            _publish(channel, warm_up)
        with bench.counting(people, workers, metered={"workers": workers}) as run:
            _publish(channel, people)
            published = time.time() - run.started
    note = f"one publisher of persistent messages, without confirms, which took {published:.2f} s"
    return Result.of_rate(len(people), run.seconds, [note, *run.notes])


def _publish(channel: Any, people: list[Person]) -> None:
    for person in people:
        message = Message(orjson.dumps(PUSH_OFFER.request(person)), delivery_mode=2)
        channel.basic_publish(message, broker.EVENTS_EXCHANGE.name, "offer")
