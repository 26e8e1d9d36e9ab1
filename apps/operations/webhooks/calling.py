"""Makes the calls. A worker leases an endpoint for a round, on threads of its own, so that none waits for another."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from cryptography.fernet import InvalidToken
from django.db import InterfaceError, OperationalError, connection

from apps.delivery import lanes, waiting
from apps.delivery.pumps import Turn
from apps.operations.webhooks import outbox, posting, signing
from apps.operations.webhooks.addresses import BadAddress
from apps.operations.webhooks.models import WebhookEndpoint
from apps.operations.webhooks.outbox import Call
from notifier import sql

logger = logging.getLogger(__name__)

ENDPOINTS = 100
AT_ONCE = 16
"""Open requests to one endpoint. As many failures in a row end a round, and the endpoint is left to rest."""
ROUND_CALLS = 500
ROUND_SECONDS = 5
LEASE_SECONDS = 60
LONGEST_REST = 60


class Caller:
    def __init__(self, wake: Callable[[str], None]) -> None:
        self._wake = wake
        self._rounds: list[threading.Thread] = []
        self._stopping = threading.Event()

    def turn(self, floor: float) -> Turn:
        lease = secrets.randbits(62)
        with sql.batch():
            claims = waiting.claim(lanes.CALLS, floor, ENDPOINTS)
            if not claims:
                return Turn()
            waiting.lease([claim.id for claim in claims], lease, "", LEASE_SECONDS)
        self._rounds = [thread for thread in self._rounds if thread.is_alive()]
        for claim in claims:
            thread = threading.Thread(target=self._run, args=(claim, lease), name=lanes.CALLS, daemon=True)
            thread.start()
            self._rounds.append(thread)
        return Turn(claims[-1].due_at if len(claims) == ENDPOINTS else None)

    def stop(self) -> None:
        """Start no more requests."""
        self._stopping.set()

    def join(self) -> None:
        for thread in self._rounds:
            thread.join()

    def _run(self, claim: waiting.Claim, lease: int) -> None:
        try:
            self._round(claim, lease)
        except (OperationalError, InterfaceError) as error:
            logger.warning("The database failed %s: %s", lanes.CALLS, str(error).partition("\n")[0])
        except Exception:
            logger.exception("A round of webhooks failed, and will be made again once its lease runs out.")
        finally:
            connection.close()

    def _round(self, claim: waiting.Claim, lease: int) -> None:
        endpoint_id, calls = outbox.endpoint_id(claim.id), []
        with sql.batch():
            if endpoint := outbox.lock(endpoint_id):
                outbox.expire(endpoint)
                calls = outbox.due(endpoint, ROUND_CALLS) if endpoint.enabled else []
        connection.close()

        outcomes = self._make(endpoint, calls) if endpoint and calls else {}

        rests, wait = claim.tries + 1 if _is_down(list(outcomes.values())) else 0, None
        with sql.batch():
            if endpoint := outbox.lock(endpoint_id):
                outbox.record(endpoint, outcomes)
                wait = outbox.seconds_to_next(endpoint)
                if wait is not None and (rests or not endpoint.enabled):
                    wait = max(wait, min(2 ** min(rests, 10), LONGEST_REST) if endpoint.enabled else LONGEST_REST)
            waiting.move([waiting.Move(claim.id, lease, wait, tries=rests)])
        if wait == 0:
            self._wake(lanes.CALLS)

    def _make(self, endpoint: WebhookEndpoint, calls: Sequence[Call]) -> dict[Call, str | None]:
        """The outcomes of those that were tried, in the order in which they ended."""
        try:
            secret = signing.reveal(endpoint.secret)
            client = posting.client_for(endpoint.url, allow_private=endpoint.allow_private)
        except BadAddress as error:
            return dict.fromkeys(calls[:AT_ONCE], str(error))
        except InvalidToken:
            return dict.fromkeys(
                calls[:AT_ONCE], "Its secret was stored under another NOTIFIER_SECRET_KEY. Replace it."
            )
        outcomes: dict[Call, str | None] = {}
        latest: list[str | None] = []
        ends = time.monotonic() + ROUND_SECONDS

        def make(call: Call) -> None:
            if time.monotonic() < ends and not self._stopping.is_set() and not _is_down(latest):
                body = call.body.encode()
                outcome = posting.post(client, endpoint.url, signing.headers(secret, str(call.webhook_id), body), body)
                outcomes[call] = outcome
                latest.append(outcome)

        with ThreadPoolExecutor(AT_ONCE, "webhook") as pool:
            list(pool.map(make, calls))
        return outcomes


def _is_down(outcomes: Sequence[str | None]) -> bool:
    return len(outcomes) >= AT_ONCE and all(outcomes[-AT_ONCE:])
