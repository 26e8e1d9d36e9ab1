"""Starts, pauses, resumes, cancels and resends campaigns. Asking for what is already so changes nothing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.campaigns import drafting, timing
from apps.campaigns.models import Campaign
from apps.campaigns.plans import Plan
from apps.delivery import doorbell, lanes, pauses, waiting
from apps.delivery.models import Pause
from apps.history.ids import new_ids
from notifier.errors import Conflict, Invalid, Problem

Status = Campaign.Status


def start(campaign_id: UUID) -> Campaign:
    """It keeps the versions that are live now. Raises Invalid if the plan no longer fits them."""
    with _changing(campaign_id) as campaign:
        if campaign.status == Status.DRAFT:
            vars(campaign).update(drafting.checked(campaign.plan))
            campaign.save(update_fields=["request"])
            launch(campaign)
        elif campaign.status in (Status.PAUSED, Status.CANCELLED):
            raise _refusal(campaign, "started")
    return campaign


def pause(campaign_id: UUID) -> Campaign:
    """Nothing more of it leaves, but for requests that are already on their way."""
    with _changing(campaign_id) as campaign:
        if campaign.status == Status.DRAFT or campaign.has_ended:
            raise _refusal(campaign, "paused")
        campaign.status = Status.PAUSED
        pauses.pause(Pause.Kind.CAMPAIGN, str(campaign.pk))
        waiting.remove([str(campaign.pk)])
        for run in _open_runs(campaign):
            pause(run)
    return campaign


def resume(campaign_id: UUID) -> Campaign:
    with _changing(campaign_id) as campaign:
        if campaign.status in (Status.DRAFT, Status.CANCELLED):
            raise _refusal(campaign, "resumed")
        if campaign.status == Status.PAUSED:
            campaign.status = Status.RUNNING if campaign.started_at else Status.SCHEDULED
            if campaign.plan.repeat:
                campaign.next_at = first_moment(campaign.plan, timezone.now())
            pauses.end(Pause.Kind.CAMPAIGN, [str(campaign.pk)])
            rate = campaign.plan.rate
            _wake(campaign, max(campaign.fed_at + 1 / rate - time.time(), 0) if rate else 0)
            for run in _open_runs(campaign):
                resume(run)
    return campaign


def cancel(campaign_id: UUID) -> Campaign:
    """A pause stops its messages at once. Steering then goes through those that wait, and cancels each."""
    with _changing(campaign_id) as campaign:
        if campaign.status == Status.FINISHED:
            raise _refusal(campaign, "cancelled")
        if campaign.status != Status.CANCELLED:
            campaign.status, campaign.ended_at = Status.CANCELLED, timezone.now()
            campaign.cursor, campaign.next_at = "", None
            pauses.pause(Pause.Kind.CAMPAIGN, str(campaign.pk))
            _wake(campaign)
            for run in _open_runs(campaign):
                cancel(run)
    return campaign


def resend(campaign_id: UUID) -> Campaign:
    """A campaign to those whom this one failed to reach. Each has at most one, which can have its own in turn."""
    with _changing(campaign_id) as campaign:
        if not campaign.has_ended or campaign.plan.repeat:
            raise Conflict("Only a campaign that has ended, or one run of a repeating one, can be sent again.")
        if earlier := Campaign.objects.filter(resend_of=campaign).first():
            return earlier
        if campaign.plan.expires_at and campaign.plan.expires_at <= timezone.now():
            raise Conflict("This campaign has expired, so it cannot be sent again.")
        return offshoot(campaign, drafting.checked(once(campaign, "again")), resend_of=campaign)


def once(campaign: Campaign, remark: str) -> Plan:
    """Its plan, to be carried out at once."""
    unset = dict.fromkeys(("scheduled_for", "local_time", "repeat", "event_id"))
    return campaign.plan.model_copy(update={**unset, "name": f"{campaign.name[:200]} ({remark})"})


def offshoot(campaign: Campaign, fields: dict[str, Any], **relation: Campaign) -> Campaign:
    new = Campaign(id=UUID(new_ids(1)[0]), seed=campaign.seed, **fields, **relation)
    launch(new)
    new.save(force_insert=True)
    return new


def launch(campaign: Campaign) -> None:
    """The caller saves it, in the same transaction."""
    now = timezone.now()
    campaign.next_at = first_moment(campaign.plan, now)
    campaign.status = Status.SCHEDULED if campaign.next_at > now else Status.RUNNING
    _wake(campaign)


def first_moment(plan: Plan, now: datetime) -> datetime:
    if plan.local_time:
        return min(timing.moments_of(plan.local_time).values())
    if not plan.repeat:
        return max(plan.scheduled_for or now, now)
    after = max(plan.scheduled_for - timedelta(microseconds=1), now) if plan.scheduled_for else now
    if not (run := timing.next_run(plan.repeat.cron, plan.repeat.timezone, after)):
        raise Invalid(Problem("repeat.cron", "No time in its zone ever matches it."))
    return run


@contextmanager
def _changing(campaign_id: UUID) -> Iterator[Campaign]:
    with transaction.atomic():
        campaign = Campaign.objects.select_for_update(no_key=True).get(pk=campaign_id)
        yield campaign
        campaign.save_progress()


def _open_runs(campaign: Campaign) -> Iterator[UUID]:
    """Each is locked, so that it cannot end between being found and being changed."""
    unfinished = campaign.runs.exclude(status__in=(Status.FINISHED, Status.CANCELLED))
    return iter(unfinished.order_by("pk").select_for_update(no_key=True).values_list("pk", flat=True))


def _wake(campaign: Campaign, wait: float = 0) -> None:
    track = lanes.track(lanes.PLAN, campaign.priority, lanes.CAMPAIGNS)
    waiting.remove([str(campaign.pk)])
    waiting.add([waiting.Entry(str(campaign.pk), track, wait=wait)])
    transaction.on_commit(partial(doorbell.ring, [track]))


def _refusal(campaign: Campaign, verb: str) -> Conflict:
    state = "a draft" if campaign.status == Status.DRAFT else campaign.status
    return Conflict(f"This campaign is {state}, so it cannot be {verb}.")
