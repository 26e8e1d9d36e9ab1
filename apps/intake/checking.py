"""Checks a request against its template, and shapes it as the row that will be stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from apps.catalog.definition import Definition
from apps.history.expiry import default_ttl
from apps.intake.requests import MAX_PARAMS_BYTES, SendRequest
from notifier import crypto
from notifier.errors import Invalid, Problem
from notifier.validation import limited_json
from notifier.vocabulary import MASK, Priority


@dataclass
class Row:
    user_id: str
    event_id: str | None
    fingerprint: str | None
    version_id: int
    priority: Priority
    params: str
    overrides: dict[str, Any] | None
    collapse_key: str | None
    cancel_key: str | None
    scheduled_for: float | None
    expires_at: float
    default_expiry: bool
    attachment_bytes: int | None
    secrets: str | None
    id: str = ""


def check(request: SendRequest, template: Definition | None, now: float) -> Row:
    if template is None:
        raise Invalid(Problem("template_id", f"No published template is called {request.template_id!r}."))
    priority = request.priority or template.priority
    if priority == "critical" and template.kind != "transactional":
        raise Invalid(Problem("priority", "Only a transactional template can be critical."))
    params = params_of(request, template)
    stored = limited_json(params, "template_params", MAX_PARAMS_BYTES)
    secrets = {name: params[name] for name in template.secret_params if name in params}
    if secrets:
        stored = orjson.dumps(params | dict.fromkeys(secrets, MASK))

    scheduled_for = request.scheduled_for.timestamp() if request.scheduled_for else None
    if request.expires_at:
        expires_at = request.expires_at.timestamp()
        if scheduled_for and expires_at <= scheduled_for:
            raise Invalid(Problem("expires_at", "Must be later than scheduled_for."))
    else:
        ttl = template.ttl or default_ttl(priority)
        expires_at = max(scheduled_for or now, now) + ttl
    overrides = _overrides(request, template) if request.channels or request.locale or request.to else None
    if template.digest:
        overrides = _for_digest(request, priority, overrides or {}) or None
    if request.attachments and "email" not in (overrides or {}).get("channels", template.channels):
        raise Invalid(Problem("attachments", "Only email carries attachments, and this request sends none."))
    return Row(
        request.user_id,
        request.event_id,
        request.event_id and crypto.fingerprint(_essence(template, params)),
        template.version_id,
        priority,
        stored.decode(),
        overrides,
        request.collapse_key,
        request.cancel_key,
        scheduled_for,
        expires_at,
        not (request.expires_at or template.ttl),
        sum(len(file.content) for file in request.attachments) if request.attachments else None,
        crypto.seal(orjson.dumps(secrets)) if secrets else None,
    )


def repeats(request: SendRequest, accepted_with: Definition, fingerprint: str) -> bool:
    """Whether a request is the one that was accepted, judged by the version of that time."""
    try:
        params = params_of(request, accepted_with)
    except Invalid:
        return False
    possible = crypto.fingerprints(_essence(accepted_with, params))
    return request.template_id in accepted_with.names and fingerprint in possible


def params_of(request: SendRequest, template: Definition) -> dict[str, Any]:
    given = {} if request.template_params is None else request.template_params
    if not isinstance(given, Mapping):
        raise Invalid(Problem("template_params", "Must be an object."))
    return template.check_params(given)


def _for_digest(request: SendRequest, priority: str, overrides: dict[str, Any]) -> dict[str, Any]:
    unfit = {"priority": priority == "critical", "to": overrides.get("to"), "attachments": request.attachments}
    if field := next((name for name, given in unfit.items() if given), None):
        raise Invalid(Problem(field, "This template's events are gathered into digests, which cannot take this."))
    return overrides | ({"expires_at": request.expires_at.timestamp()} if request.expires_at else {})


def _essence(template: Definition, params: dict[str, Any]) -> bytes:
    return orjson.dumps([template.key, params], option=orjson.OPT_SORT_KEYS)


def _overrides(request: SendRequest, template: Definition) -> dict[str, Any]:
    overrides: dict[str, Any] = {"locale": request.locale}
    if request.channels:
        overrides["channels"] = list(dict.fromkeys(request.channels))
        if missing := [channel for channel in request.channels if not template.has_content(channel)]:
            raise Invalid(Problem("channels", f"The template {template.key} has no {missing[0]} content."))
    if request.to:
        given = {"email": request.to.email, "sms": request.to.phone}
        overrides["to"] = {channel: address for channel, address in given.items() if address}
        # A code that is to prove one address must not also reach the person at another.
        if overrides["to"] and not request.channels:
            overrides["channels"] = [channel for channel in overrides["to"] if template.has_content(channel)]
            if not overrides["channels"]:
                raise Invalid(Problem("to", f"The template {template.key} has no content for this kind of address."))
        elif overrides["to"] and overrides["to"].keys().isdisjoint(overrides["channels"]):
            raise Invalid(Problem("to", "None of `channels` uses this kind of address."))
    return overrides
