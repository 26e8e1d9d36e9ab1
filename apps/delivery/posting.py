"""One turn of an in-app track. An item and its result are one transaction, so there is no lease and never a doubt."""

import time
from collections.abc import Sequence
from functools import partial

from django.db import transaction

from apps.catalog.rendered import Push
from apps.delivery import composing, jobs, steps, waiting
from apps.delivery.attempts import Attempt
from apps.delivery.batches import BATCH_BYTES, BATCH_SECONDS
from apps.delivery.observing import observe
from apps.delivery.pumps import Turn
from apps.delivery.recheck import Recheck
from apps.delivery.sender import BATCH
from apps.history import status
from apps.history.writing import Change
from apps.inbox import filing
from apps.providers.base import Outcome, Result
from notifier import sql
from notifier.vocabulary import INBOX

_FILED = Outcome(Result.ACCEPTED)


class Poster:
    def __init__(self, track: str) -> None:
        self._track = track

    def turn(self, floor: float) -> Turn:
        with sql.batch():
            claims = waiting.claim(self._track, floor, BATCH)
            if not claims:
                return Turn()
            all_handled = _post(claims)
        if not all_handled:
            return Turn(claims[0].due_at)
        return Turn(claims[-1].due_at if len(claims) == BATCH else None)


def _post(claims: Sequence[waiting.Claim]) -> bool:
    claimed, now = jobs.load_or_remove(claims), time.time()
    recheck = Recheck(claimed, now)
    taken: list[steps.Step] = []
    items: dict[str, filing.NewItem] = {}
    deadline, size = time.monotonic() + BATCH_SECONDS, 0
    for job in claimed:
        if (taken or items) and (size >= BATCH_BYTES or time.monotonic() > deadline):
            break
        made = recheck.step_for(job, [INBOX]) or composing.compose(job, "", ())
        if isinstance(made, steps.Step):
            taken.append(made)
            continue
        push: Push = made.content
        items[made.id] = filing.NewItem(made.id, job.user_id, push.title, push.body, push.url, push.data)
        size += composing.size_of(made)
    for overtaken in recheck.usage.commit(items):
        items.pop(overtaken, None)
    taken += (steps.Step(waiting.Move(id_, None), Change(id_, *status.SENT, "", INBOX, None, now)) for id_ in items)
    steps.take(taken, jobs.chained(claimed))
    filing.file(list(items.values()))
    filed = [
        Attempt(job, INBOX, None, at=now, ended_at=now, outcome=_FILED) for job in claimed if job.claim.id in items
    ]
    transaction.on_commit(partial(observe, filed))
    return len(taken) == len(claimed)
