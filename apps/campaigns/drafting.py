"""Checks a plan against its templates, and stores it as a draft."""

import time
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import orjson
from django.db import transaction

from apps.campaigns.models import Campaign
from apps.campaigns.plans import Plan
from apps.catalog import versions
from apps.catalog.definition import Definition
from apps.history.ids import new_ids
from apps.intake import checking
from notifier.errors import Conflict, Invalid, NotFound, Problem
from notifier.validation import limited_json
from notifier.vocabulary import PRIORITIES

MAX_PARAMS_BYTES = 32 * 1024
"""Each person's notification keeps a copy."""


def find(campaign_id: object) -> Campaign:
    try:
        return Campaign.objects.get(pk=UUID(str(campaign_id)))
    except (ValueError, Campaign.DoesNotExist):
        raise NotFound("No campaign has this id.") from None


def create(plan: Plan, topic: str = "") -> tuple[Campaign, bool]:
    """The draft, and whether it is new. Raises Invalid or Conflict."""
    key = {"topic": topic, "event_id": plan.event_id}
    campaign = Campaign.objects.filter(**key).first() if plan.event_id else None
    if campaign is None:
        id_ = UUID(new_ids(1)[0])
        fields = {"id": id_, "seed": id_, **checked(plan)}
        if not plan.event_id:
            return Campaign.objects.create(**key, **fields), True
        campaign, new = Campaign.objects.get_or_create(**key, defaults=fields)
        if new:
            return campaign, True
    if not _repeats(plan, campaign):
        raise Conflict("event_id: Already used, with another template, other params or another audience.")
    return campaign, False


@transaction.atomic
def revise(campaign_id: UUID, plan: Plan) -> Campaign:
    if not Campaign.objects.filter(pk=campaign_id, status=Campaign.Status.DRAFT).update(**checked(plan)):
        raise Conflict("Only a draft can be changed.")
    return find(campaign_id)


def checked(plan: Plan) -> dict[str, Any]:
    """The fields that follow from a plan and the live versions of its templates."""
    live = versions.live(variant.template_id for variant in plan.weighted)
    templates = [_template(plan, index, live) for index in range(len(plan.weighted))]
    if len({template.key for template in templates}) < len(templates):
        raise Invalid(Problem("variants", "Each variant needs a template of its own."))
    if plan.scheduled_for and plan.expires_at and plan.expires_at <= plan.scheduled_for:
        raise Invalid(Problem("expires_at", "Must be later than scheduled_for."))
    params = _params(plan, templates)
    limited_json(params, "template_params", MAX_PARAMS_BYTES)
    request = plan.model_dump(mode="json", exclude_none=True, by_alias=True, exclude={"template_params"})
    return {
        "name": plan.name,
        "cancel_key": plan.cancel_key,
        "request": orjson.dumps(request | {"template_params": params}).decode(),
        "version_ids": [template.version_id for template in templates],
        "priority": plan.priority or max((template.priority for template in templates), key=PRIORITIES.index),
    }


def _template(plan: Plan, index: int, live: dict[str, Definition]) -> Definition:
    name = plan.weighted[index].template_id
    field = f"variants.{index}.template_id" if plan.variants else "template_id"
    if (template := live.get(name)) is None:
        raise Invalid(Problem(field, f"No published template is called {name!r}."))
    if (plan.priority or template.priority) == "critical":
        raise Invalid(Problem("priority", "Only a message to one person can be critical; give a lower priority."))
    if template.secret_params:
        raise Invalid(Problem(field, "A template with a secret param can go to one person only."))
    checking.check(plan.request(name), template, time.time())
    return template


def _params(plan: Plan, templates: Sequence[Definition]) -> dict[str, Any]:
    request = plan.request("")
    return {name: value for template in templates for name, value in checking.params_of(request, template).items()}


def _repeats(plan: Plan, campaign: Campaign) -> bool:
    """Judged by the versions that it was accepted with."""
    earlier, templates = campaign.plan, campaign.templates
    if len(plan.weighted) != len(templates) or plan.audience != earlier.audience:
        return False
    named = all(v.template_id in template.names for v, template in zip(plan.weighted, templates, strict=True))
    try:
        return named and _params(plan, templates) == _params(earlier, templates)
    except Invalid:
        return False
