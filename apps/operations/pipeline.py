"""Puts together the stages that one worker process runs."""

from collections.abc import Iterable, Sequence
from typing import Any

from apps.campaigns.chunks import ChunkPlanner
from apps.campaigns.steering import Steering
from apps.delivery import lanes
from apps.delivery.engine import Engine
from apps.delivery.posting import Poster
from apps.delivery.pumps import Stage
from apps.delivery.sending import Sending
from apps.operations.webhooks.calling import Caller
from apps.operations.webhooks.spreading import Spreader
from apps.providers.base import Provider
from apps.receipts.applier import Applier
from apps.routing.digests import Closer
from apps.routing.planner import Planner
from apps.routing.plans import routes_of


class Pipeline:
    def __init__(self, served: Iterable[str], providers: Sequence[Provider[Any]]) -> None:
        self._routes = routes_of(providers)
        self.engine = Engine(served, self.stage_for)
        self._sending = Sending(providers, self.engine.wake)
        self._caller = Caller(self.engine.wake)

    def stage_for(self, track: str) -> Stage:
        stage, _, part = lanes.split(track)
        if part == lanes.DIGESTS:
            return Closer(track, self.engine.announce)
        if part == lanes.CAMPAIGNS:
            return Steering(track, self.engine.announce)
        if part == lanes.CHUNKS:
            return ChunkPlanner(track, self._routes, self.engine.announce)
        if stage == lanes.PLAN:
            return Planner(track, self._routes, self.engine.announce)
        if track == lanes.RECEIPTS:
            return Applier()
        if track == lanes.WEBHOOKS:
            return Spreader(self.engine.wake)
        if track == lanes.CALLS:
            return self._caller
        if stage == "in_app":
            return Poster(track)
        return self._sending.sender(track)

    def stop(self) -> None:
        """Leaves nothing in doubt: every request that has started ends and is stored, and the rest is handed back."""
        self._caller.stop()
        self.engine.stop()
        self._sending.drain()
        self._caller.join()
