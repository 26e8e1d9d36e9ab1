"""Takes one row of a track at a time, and puts off one that raises, so that it holds up no other."""

import logging
from collections.abc import Callable
from datetime import timedelta

from django.db.models.functions import Now

from apps.delivery import waiting
from apps.delivery.models import Waiting
from apps.delivery.pumps import AFTER_ERROR
from notifier import sql

logger = logging.getLogger(__name__)

LONGEST_WAIT = 60.0


def work_on_next(track: str, floor: float, work: Callable[[waiting.Claim], float | None]) -> waiting.Claim | None:
    """`work` returns how long to leave the row, or None to end it. Returns the claim, if any row was due."""
    claim = None
    try:
        with sql.batch():
            for claim in waiting.claim(track, floor, 1):
                waiting.move([waiting.Move(claim.id, None, work(claim))])
    except Exception:
        if claim is None:
            raise
        wait = min(AFTER_ERROR * 2 ** min(claim.tries, 10), LONGEST_WAIT)
        Waiting.objects.filter(pk=claim.id).update(due_at=Now() + timedelta(seconds=wait), tries=claim.tries + 1)
        logger.exception("%s of %s failed, and will be tried again in %g s.", claim.id, track, wait)
    return claim
