"""One turn of a chunks track: give each person of a chunk a notification, and route those like any other."""

import time
from collections import Counter
from collections.abc import Collection

import orjson

from apps.campaigns import choosing, variants
from apps.campaigns.models import Campaign, Chunk
from apps.catalog.definition import Definition
from apps.delivery import waiting
from apps.delivery.pumps import Turn
from apps.history.ids import new_ids
from apps.intake import checking
from apps.routing import planner
from apps.routing.plans import Request, Route
from notifier import sql

_STORE = """
    INSERT INTO notifier_history_notification (
        id, user_id, campaign_id, event_id, version_id, priority, params, overrides, collapse_key, cancel_key,
        expires_at, default_expiry, starts_at)
    SELECT person.key::uuid, person.value, %(campaign_id)s, %(event_id)s, %(version_id)s, %(priority)s, %(params)s,
           %(overrides)s::jsonb, %(collapse_key)s, %(cancel_key)s, to_timestamp(%(expires_at)s), %(default_expiry)s,
           CASE WHEN %(collapse_key)s::text IS NOT NULL THEN %(as_of)s::timestamptz END
    FROM json_each_text(%(people)s::json) AS person
"""


class ChunkPlanner:
    def __init__(self, track: str, routes: Collection[Route], announce: planner.Announce) -> None:
        self._track, self._routes, self._announce = track, routes, announce

    def turn(self, floor: float) -> Turn:
        due: Counter[str] = Counter()
        with sql.batch():
            if not (claims := waiting.claim(self._track, floor, 1)):
                return Turn()
            if chunk := Chunk.objects.select_related("campaign").filter(pk=claims[0].id).first():
                if chunk.campaign.status != Campaign.Status.CANCELLED:
                    due = planner.route(_store(chunk.campaign, orjson.loads(chunk.user_ids)), self._routes, {})
                chunk.delete()
            waiting.remove([claims[0].id])
        planner.announce_all(self._announce, due)
        return Turn(claims[0].due_at)


def _store(campaign: Campaign, user_ids: list[str]) -> list[Request]:
    groups = variants.split(user_ids, [variant.weight for variant in campaign.plan.weighted], campaign.seed)
    pairs = zip(campaign.templates, groups, strict=True)
    return [request for template, group in pairs if group for request in _store_variant(campaign, template, group)]


def _store_variant(campaign: Campaign, template: Definition, user_ids: list[str]) -> list[Request]:
    request = campaign.plan.request(template.key).model_copy(update={"priority": campaign.priority})
    row, campaign_id = checking.check(request, template, time.time()), str(campaign.pk)
    people = dict(zip(new_ids(len(user_ids)), user_ids, strict=True))
    own = {
        "campaign_id": campaign.pk,
        "event_id": choosing.event_id(campaign),
        "as_of": campaign.as_of,
        "overrides": row.overrides and sql.as_json(row.overrides),
        "people": sql.as_json(people),
    }
    sql.run(_STORE, vars(row) | own)
    overrides = row.overrides or {}
    return [
        Request(template, overrides, id_, user_id, row.priority, row.collapse_key, False, campaign_id)
        for id_, user_id in people.items()
    ]
