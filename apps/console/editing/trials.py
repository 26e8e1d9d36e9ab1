"""Sends staff a test, through the ordinary pipeline."""

import time
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

import orjson
from django.contrib.admin.models import CHANGE, LogEntry
from django.db import models, transaction
from django.utils import timezone

from apps.campaigns.reach import reach
from apps.catalog.checks import as_digest
from apps.catalog.definition import Definition
from apps.catalog.models import Tester, Version
from apps.catalog.publishing import trial_version
from apps.console import outcomes
from apps.delivery import doorbell, lanes, waiting
from apps.history import status
from apps.history.ids import new_ids
from apps.history.models import Delivery, Notification
from apps.intake import checking
from apps.intake.requests import SendRequest
from apps.recipients import profiles
from apps.recipients.models import Recipient
from notifier.errors import Invalid, Problem
from notifier.validation import parse
from notifier.vocabulary import ADDRESSED, CHANNEL_NAMES, STAFF_PREFIX

PER_HOUR = 30
_LOGGED = "Sent a test"
_STATUSES = {
    "delivered": "The test was delivered",
    "sent": "The test was sent",
    "queued": "The test is waiting",
    "failed": "The test failed",
    "suppressed": "The test was not sent",
}


class TooManyTests(Invalid):
    """The hourly limit is reached."""


def send(
    version: Version | Definition,
    params: dict[str, Any],
    *,
    by: Any,
    channel: str,
    to: str = "",
    locale: str | None = None,
    about: models.Model | None = None,
) -> str:
    """Send one test for the staff user `by`, and return its notification's id. Raises Invalid.

    `version` may be unsaved. Email goes to `by`'s own address. `to` is a phone number for SMS, and a user id for push
    and in-app; it is remembered, and may be left out next time. The audit entry is filed under `about`, by default
    the template. The caller checks permissions.
    """
    if isinstance(version, Definition):
        version = Version.objects.get(pk=version.version_id)
    with transaction.atomic():
        tester, _ = Tester.objects.select_for_update().get_or_create(staff=by)
        _refuse_too_many(by)
        trial = trial_version(version, by=by.get_username())
        body = {"template_id": trial.snapshot["key"], "template_params": params, "channels": [channel]}
        request = parse(SendRequest, {**body, "locale": locale, **_destination(by, tester, channel, to.strip())})
        definition = Definition.of(trial.pk, trial.number, trial.template_id, trial.snapshot)
        _refuse_unwilling(request, definition)
        where = _remember(tester, request, by)
        tester.notification_id = _store(request, definition, digest="digest" in version.spec)
        tester.save()
        message = f"{_LOGGED} ({', '.join(filter(None, (CHANNEL_NAMES[channel], locale)))}) to {where}."
        LogEntry.objects.log_actions(by.pk, [about or version.template], CHANGE, message)
    return str(tester.notification_id)


def remembered(by: Any) -> dict[str, str]:
    """By channel, where a test would go."""
    tester = Tester.objects.filter(staff=by).first() or Tester()
    return {"email": _email(by), "sms": tester.phone, "push": tester.user_id, "in_app": tester.user_id}


def outcome(by: Any) -> tuple[str, bool]:
    """How `by`'s latest test stands, and whether that is the end of it."""
    latest = Tester.objects.filter(staff=by).values("notification_id")
    reasons = dict(Delivery.objects.filter(notification=latest[:1]).values_list("status", "reason"))
    best = status.best(reasons)
    why = f" {outcomes.why(best, reason)}." if (reason := reasons.get(best)) else ""
    return f"{_STATUSES[best]}.{why}", best != "queued"


def _refuse_too_many(by: Any) -> None:
    since = timezone.now() - timedelta(hours=1)
    if LogEntry.objects.filter(user=by, action_time__gt=since, change_message__startswith=_LOGGED).count() >= PER_HOUR:
        raise TooManyTests(Problem("", f"You have sent {PER_HOUR} tests in the last hour, which is the limit."))


def _refuse_unwilling(request: SendRequest, definition: Definition) -> None:
    """Nothing shows that a typed number is the tester's own, so whoever has it must have agreed to such messages."""
    if request.to and request.to.phone:
        owners = Recipient.objects.filter(phone=request.to.phone)
        if reach(owners, definition, ["sms"]).excluded:
            raise Invalid(Problem("to", "A recipient has this number, and has not agreed to this kind of message."))


def _email(by: Any) -> str:
    return getattr(by, by.get_email_field_name(), None) or ""


def _destination(by: Any, tester: Tester, channel: str, to: str) -> dict[str, Any]:
    own = STAFF_PREFIX + by.get_username()
    if channel == "email":
        if not _email(by):
            raise Invalid(Problem("to", "Your staff account has no email address. Ask an administrator to add one."))
        return {"user_id": own, "to": {"email": _email(by)}}
    if channel == "sms":
        if not (phone := to or tester.phone):
            raise Invalid(Problem("to", "Give the number of your phone."))
        return {"user_id": own, "to": {"phone": phone}}
    if not (user_id := to or tester.user_id):
        raise Invalid(Problem("to", "Give the user id that you have in the app."))
    return {"user_id": user_id}


def _remember(tester: Tester, request: SendRequest, by: Any) -> str:
    if request.to is None:
        if not Recipient.objects.filter(pk=request.user_id).exists():
            raise Invalid(Problem("to", "No recipient has this user id."))
        tester.user_id = request.user_id
        return f"the user {request.user_id}"
    name = by.get_full_name() if hasattr(by, "get_full_name") else ""
    profiles.save([(request.user_id, profiles.Profile(name=name or by.get_username()))])
    tester.phone = request.to.phone or tester.phone
    return request.to.email or tester.phone


def _store(request: SendRequest, definition: Definition, *, digest: bool) -> UUID:
    row = checking.check(request, definition, time.time())
    # To an address it goes as critical, so that no cap, opt-in or night-time rule holds it. Blocks still do.
    # A user id may be a customer's, whose choices stand.
    priority = "critical" if ADDRESSED.issuperset(request.channels or ()) else row.priority
    [id_] = new_ids(1)
    Notification.objects.create(
        id=UUID(id_),
        user_id=row.user_id,
        version_id=definition.version_id,
        priority=priority,
        params=orjson.dumps(as_digest(orjson.loads(row.params), 3)).decode() if digest else row.params,
        overrides=row.overrides,
        expires_at=min(datetime.fromtimestamp(row.expires_at, UTC), timezone.now() + timedelta(hours=1)),
        default_expiry=False,
    )
    track = lanes.track(lanes.PLAN, priority)
    waiting.add([waiting.Entry(id_, track, row.secrets)])
    transaction.on_commit(partial(doorbell.ring, {track}))
    return UUID(id_)
