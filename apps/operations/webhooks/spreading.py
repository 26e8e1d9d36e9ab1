"""One turn of the webhooks lane: what the triggers noted becomes calls to the endpoints that want it."""

from collections.abc import Callable

from apps.delivery import lanes, waiting
from apps.delivery.pumps import Turn
from apps.operations.webhooks import outbox, payloads
from apps.operations.webhooks.models import WebhookEndpoint, WebhookParcel
from notifier import sql

PARCELS = 20


class Spreader:
    def __init__(self, wake: Callable[[str], None]) -> None:
        self._wake = wake

    def turn(self, floor: float) -> Turn:
        with sql.batch():
            claims = waiting.claim(lanes.WEBHOOKS, floor, PARCELS)
            if not claims:
                return Turn()
            ids = [claim.id for claim in claims]
            parcels = WebhookParcel.objects.filter(pk__in=ids)
            events = payloads.events_in(list(parcels.order_by("at")))
            for endpoint in WebhookEndpoint.objects.filter(enabled=True).order_by("pk").select_for_update():
                if wanted := [event for event in events if event.type in endpoint.events]:
                    outbox.add(endpoint, wanted)
            parcels.delete()
            waiting.remove(ids)
        self._wake(lanes.CALLS)
        return Turn(claims[-1].due_at if len(claims) == PARCELS else None)
