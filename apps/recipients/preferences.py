"""Reads and writes what a recipient has chosen."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

from django.db import transaction
from pydantic import AfterValidator, Field, StrictBool, model_validator

from apps.catalog.models import Category, TemplateName
from apps.recipients import audit, erased
from apps.recipients.models import Recipient
from notifier.errors import Invalid, Problem
from notifier.validation import Input, Name
from notifier.vocabulary import Channel

MAX_CAP = 1000
MAX_MUTED = 1000


def _clock(text: str) -> str:
    if not re.fullmatch("([01][0-9]|2[0-3]):[0-5][0-9]", text):
        raise ValueError("Must be a time as HH:MM, from 00:00 to 23:59.")
    return text


class QuietHours(Input):
    start: Annotated[str, AfterValidator(_clock)] | None = None
    end: Annotated[str, AfterValidator(_clock)] | None = None

    @model_validator(mode="after")
    def _is_a_span(self) -> Self:
        if len(self.model_fields_set) == 1 or bool(self.start) != bool(self.end):
            raise ValueError("Needs both start and end, or neither.")
        if self.start and self.start == self.end:
            raise ValueError("Start and end must differ.")
        return self


class Choices(Input):
    """A change to preferences: at every level, a key left out keeps its value, and null clears it."""

    categories: dict[Name, dict[Channel, StrictBool | None] | None] | None = None
    opted_out: StrictBool | None = None
    muted_templates: Annotated[list[Name], Field(max_length=MAX_MUTED)] | None = None
    hourly_caps: dict[Channel, Annotated[int, Field(ge=0, le=MAX_CAP, strict=True)] | None] | None = None
    quiet_hours: QuietHours | None = None


def _merge(stored: Mapping[str, Any], patch: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(stored)
    for key, value in patch.items():
        merged[key] = _merge(stored.get(key, {}), value) if isinstance(value, dict) else value
    return {key: value for key, value in merged.items() if value is not None and value != {}}


def _template_keys(names: list[str], muted: Collection[str]) -> list[str]:
    """What is already muted may stay so, even if its template has gone."""
    keys = dict(TemplateName.objects.filter(name__in=names).values_list("name", "template__key"))
    for index, name in enumerate(names):
        if name not in keys and name not in muted:
            raise Invalid(Problem(f"muted_templates.{index}", "No published template has this key or event name."))
    return sorted({keys.get(name, name) for name in names})


def locked(user_id: str) -> Recipient:
    """The recipient, created if need be, whom nobody else can change until this transaction ends."""
    return _lock(user_id)[0]


def _lock(user_id: str) -> tuple[Recipient, bool]:
    recipient, created = Recipient.objects.select_for_update(no_key=True).get_or_create(pk=user_id)
    if created:
        recipient.refresh_from_db()  # A trigger may have given back the opt-outs of somebody who was erased.
    return recipient, created


@transaction.atomic
def change(user_id: str, choices: Choices, source: str = audit.PYTHON, origin: str = "") -> Recipient:
    known = set(Category.objects.values_list("key", flat=True))
    if unknown := [key for key, chosen in (choices.categories or {}).items() if chosen and key not in known]:
        raise Invalid(Problem(f"categories.{unknown[0]}", f"No such category; there are {', '.join(sorted(known))}."))
    recipient = locked(user_id)
    before, patch = recipient.preferences, choices.model_dump(mode="json", exclude_unset=True)
    if choices.muted_templates:
        patch["muted_templates"] = _template_keys(choices.muted_templates, before.get("muted_templates", ()))
    after = {key: value for key, value in _merge(before, patch).items() if value}
    if after != before:
        recipient.preferences = after
        recipient.save(update_fields=["preferences"])
        audit.record_preferences(user_id, before, after, source, origin)
    return recipient


@transaction.atomic
def unsubscribe(user_id: str, category: str, channel: str, source: str, origin: str) -> Recipient:
    """Somebody who has been erased stays so. Their row exists for a moment, so that nobody else can create it."""
    off = {"categories": {category: {channel: False}}}
    recipient, created = _lock(user_id)
    if not created:
        return change(user_id, Choices.model_validate(off), source, origin)
    recipient.preferences = _merge(recipient.preferences, off)
    erased.remove(recipient)
    return recipient


def chosen(recipient: Recipient, category: str, channel: str) -> bool | None:
    choice: bool | None = recipient.preferences.get("categories", {}).get(category, {}).get(channel)
    return choice


def describe(recipient: Recipient) -> dict[str, Any]:
    unset = {"categories": {}, "opted_out": False, "muted_templates": [], "hourly_caps": {}, "quiet_hours": None}
    return {**unset, **recipient.preferences}
