import asyncio
import gc
import itertools
import os
import resource
import time
from collections.abc import Sequence
from contextlib import suppress

import aiohttp
import orjson
import uvloop
from django.db import connections

import notifier
from apps.catalog.importing import import_catalog
from apps.recipients import tokens
from benchmarks import product
from benchmarks.audience import Person
from benchmarks.bench import Bench
from benchmarks.counting import exactly_once
from benchmarks.errors import BenchmarkFailed
from benchmarks.latency import describe_waits, paced
from benchmarks.processes import Group
from benchmarks.registry import Result, scenario
from benchmarks.usage import family
from notifier.local import roles
from notifier.local.ports import free_port

SOCKETS = 10_000
PER_SECOND = 200
SECONDS = 15
CATALOG = """
[templates.inbox_note]
category = "transactional"
params.code = { example = "123456" }
content.en.in_app = { title = "Your order is on its way", body = "{{ code }}" }
"""


@scenario(f"Notifier: from notify() to a WebSocket, at {PER_SECOND} a second with {SOCKETS:,} open on one process")
def measure(bench: Bench) -> Result:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2 * SOCKETS), most))
    import_catalog(CATALOG)
    people, port = product.recipients(product.EMAIL_OFFER, bench.scaled(SOCKETS)), free_port()
    with product.workers(bench), bench.running([roles.Web(os.environ, port)]) as web:
        return uvloop.run(_run(f"ws://127.0.0.1:{port}/ws/inbox", people, bench.scaled(PER_SECOND * SECONDS), web))


async def _run(url: str, people: Sequence[Person], count: int, web: Group) -> Result:
    arrivals: dict[str, tuple[int, float]] = {}
    before = _megabytes(web)

    async def listen(socket: aiohttp.ClientWebSocketResponse, user_id: str) -> None:
        async for message in socket:
            if item := orjson.loads(message.data).get("item"):
                times, first = arrivals.get(label := f"{user_id} {item['body']}", (0, time.time()))
                arrivals[label] = times + 1, first

    async def send(name: str, how_many: int) -> dict[str, float]:
        called = await asyncio.to_thread(_notify, people, name, how_many)
        with suppress(TimeoutError):
            async with asyncio.timeout(30):
                while not called.keys() <= arrivals.keys():  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
        await asyncio.sleep(0.5)  # For repeats.
        return called

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        waiting, listeners = iter(people), []

        async def connect() -> None:
            for person in waiting:
                socket = await session.ws_connect(url)
                await socket.send_json({"token": tokens.issue(person.user_id, 3600)["token"], "after": None})
                await socket.receive_json(timeout=60)
                listeners.append(asyncio.create_task(listen(socket, person.user_id)))

        await asyncio.gather(*(connect() for _ in range(50)))
        warm_up = await send("warm-up", product.WARM_UP)
        # A full collection of this process's own sockets would count as the product's delay.
        gc.collect()
        gc.freeze()
        called = await send("item", count)
        gc.unfreeze()
        held = _megabytes(web)
        if closed := sum(listener.done() for listener in listeners):
            raise BenchmarkFailed(f"{closed:,} of {len(people):,} sockets were closed.")
        for listener in listeners:
            listener.cancel()

    pace = len(called) / (max(called.values()) - min(called.values()) + 1 / PER_SECOND)
    notes = [
        f"the web process holds {len(people):,} sockets in {held:.0f} MB ({before:.0f} MB with none)",
        f"{len(called):,} calls, made at {pace:,.0f} a second",
    ]
    return Result(describe_waits(called, exactly_once([*warm_up, *called], arrivals)), notes)


def _notify(people: Sequence[Person], name: str, count: int) -> dict[str, float]:
    called = {}
    for number, person in paced(zip(range(count), itertools.cycle(people)), PER_SECOND):
        called[f"{person.user_id} {name}-{number}"] = time.time()
        notifier.notify("inbox_note", person.user_id, {"code": f"{name}-{number}"})
    connections.close_all()
    return called


def _megabytes(web: Group) -> float:
    return sum(process.memory_info().rss for process in family(web.handles)) / 1e6
