"""The faults in a seeded order, along several strands that run at once, so that they overlap."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from functools import partial
from random import Random
from typing import NamedTuple

from django.db import connection

from benchmarks.faults import harm
from benchmarks.faults.rig import BULK, URGENT, Rig

STARTING = 2
"""Seconds that a restarted worker is left alone."""


class Fault(NamedTuple):
    seconds: float
    """About how long it takes."""
    strike: Callable[[], None]


def run(rig: Rig) -> None:
    dice, given_up = Random(rig.shape.seed), threading.Event()
    strands = [_workers(rig, dice, URGENT), _workers(rig, dice, BULK)]
    strands += (strand(rig, dice) for strand in (_broker, _redis, _postgres, _web, _schedulers, _providers, _receipts))
    strands.append(_rounds(rig, dice, lambda: [Fault(0, partial(harm.pause_campaigns, rig))]))
    with ThreadPoolExecutor(len(strands)) as pool:
        try:
            runs = [pool.submit(_follow, _spread(strand, rig, dice), given_up) for strand in strands]
            for ended in as_completed(runs):
                ended.result()
        finally:
            given_up.set()
    rig.vendors.route_email("sendgrid")


def _spread(strand: list[Fault], rig: Rig, dice: Random) -> list[tuple[float, Fault]]:
    """Each fault after a pause. The pauses share the time that the faults leave."""
    spare = max(0, rig.shape.storm_seconds - sum(fault.seconds for fault in strand))
    weights = [dice.uniform(0.3, 1) for _ in range(len(strand) + 1)]
    return [(spare * weight / sum(weights), fault) for weight, fault in zip(weights, strand, strict=False)]


def _follow(strand: list[tuple[float, Fault]], given_up: threading.Event) -> None:
    for pause, fault in strand:
        if given_up.wait(pause):
            break
        fault.strike()
    connection.close()


def _lasting(seconds: float, state: AbstractContextManager[None], recovery: float = 0) -> Fault:
    def strike() -> None:
        with state:
            time.sleep(seconds)

    return Fault(seconds + recovery, strike)


def _rounds(rig: Rig, dice: Random, faults: Callable[[], list[Fault]]) -> list[Fault]:
    every = [fault for _ in range(rig.shape.rounds) for fault in faults()]
    return dice.sample(every, len(every))


def _workers(rig: Rig, dice: Random, pattern: str) -> list[Fault]:
    """The bulk strand also moves the email from vendor to vendor, so that each meets each of its faults."""

    def hit(email: str, seconds: float, fault: Callable[..., None]) -> Fault:
        worker = dice.choice(rig.workers[pattern])

        def strike() -> None:
            if pattern == BULK:
                rig.vendors.route_email(email)
            fault(rig, worker)
            time.sleep(STARTING)

        return Fault(harm.PILE_UP + seconds + STARTING, strike)

    faults = []
    email = ["smtp", "sendgrid", "ses"]
    for _ in range(rig.shape.rounds):
        faults += [
            hit(email[0], harm.UNTIL_SETTLED, partial(harm.freeze_worker, seconds=harm.UNTIL_SETTLED)),
            hit(email[1], 0, harm.kill_worker),
            hit(email[2], harm.PAST_A_LEASE, partial(harm.freeze_worker, seconds=harm.PAST_A_LEASE)),
        ]
        if not rig.shape.short:
            faults.append(hit(email[1], 3, harm.terminate_workers))
        email = [*email[1:], email[0]]
    return dice.sample(faults, len(faults))


def _broker(rig: Rig, dice: Random) -> list[Fault]:
    purge = Fault(0, partial(harm.wipe_queues, rig, delete=False))
    if rig.shape.short:  # The calm phase has had the others.
        return [purge]
    return _rounds(
        rig,
        dice,
        lambda: [
            _lasting(harm.DOWN, harm.broker_down(rig, dice.choice(rig.nodes)), recovery=10),
            _lasting(10, harm.broker_silent(rig)),
            purge,
            Fault(1, partial(harm.wipe_queues, rig, delete=True)),
        ],
    )


def _redis(rig: Rig, dice: Random) -> list[Fault]:
    seconds, rounds = rig.shape.redis_down_seconds, rig.shape.rounds
    faults = [_lasting(seconds, harm.redis_down(rig, f"Redis down for {seconds} s")) for _ in range(min(rounds, 2))]
    faults += [Fault(0, partial(harm.restart_redis, rig))] * rounds
    return dice.sample(faults, len(faults))


def _postgres(rig: Rig, dice: Random) -> list[Fault]:
    stop, cut = partial(harm.stop_postgres, rig), partial(harm.cut_postgres_connections, rig)
    return _rounds(rig, dice, lambda: [Fault(harm.DOWN + 2, stop), Fault(0, cut)])


def _web(rig: Rig, dice: Random) -> list[Fault]:
    return _rounds(rig, dice, lambda: [Fault(0, partial(harm.kill_web, rig))])


def _schedulers(rig: Rig, dice: Random) -> list[Fault]:
    kill, two = partial(harm.kill_scheduler, rig), partial(harm.run_two_schedulers, rig)
    return _rounds(rig, dice, lambda: [Fault(0, kill), Fault(6, two)])


def _providers(rig: Rig, dice: Random) -> list[Fault]:
    return _rounds(rig, dice, lambda: [_lasting(5, harm.providers_troubled(rig, fault)) for fault in harm.TROUBLES])


def _receipts(rig: Rig, dice: Random) -> list[Fault]:
    return _rounds(
        rig,
        dice,
        lambda: [_lasting(6, harm.receipts_troubled(rig, how, dice.getrandbits(32))) for how in harm.RECEIPTS],
    )
