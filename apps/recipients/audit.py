"""The audit trail of consent: what changed, from what to what, and at whose word."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import Q, QuerySet

from apps.recipients import erased
from apps.recipients.models import Block, ConsentChange, Recipient
from notifier.vocabulary import CHANNEL_NAMES

PYTHON = "Python"
PAGE = "Preferences page"
ONE_CLICK = "One-click unsubscribe"
UNSUBSCRIBE_PAGE = "Unsubscribe page"
PROVIDER = "Provider"
STOP_REPLY = "STOP reply"
START_REPLY = "START reply"

_SWITCHES = ("opted_out", "muted_templates.")


def settings_in(preferences: Mapping[str, Any]) -> dict[str, Any]:
    """Each single choice, by its dotted name."""
    return {
        **{name: preferences[name] for name in ("opted_out", "quiet_hours") if name in preferences},
        **{f"muted_templates.{key}": True for key in preferences.get("muted_templates", ())},
        **{f"hourly_caps.{channel}": most for channel, most in preferences.get("hourly_caps", {}).items()},
        **{
            f"categories.{category}.{channel}": on
            for category, channels in preferences.get("categories", {}).items()
            for channel, on in channels.items()
        },
    }


def record_preferences(
    user_id: str, before: Mapping[str, Any], after: Mapping[str, Any], source: str, origin: str
) -> None:
    old, new = settings_in(before), settings_in(after)
    changes = []
    for setting in sorted(old.keys() | new.keys()):
        unset = False if setting.startswith(_SWITCHES) else None
        was, now = old.get(setting, unset), new.get(setting, unset)
        if was != now:
            changes.append(
                ConsentChange(user_id=user_id, setting=setting, before=was, after=now, source=source, origin=origin)
            )
    ConsentChange.objects.bulk_create(changes)


def record_blocks(changed: Iterable[tuple[str, str]], source: str, *, blocked: bool) -> None:
    """Takes address keys with their reasons. Left out are a bounce, which is nobody's wish, and erased addresses."""
    ConsentChange.objects.bulk_create(
        ConsentChange(address_key=key, setting=f"blocks.{reason}", before=not blocked, after=blocked, source=source)
        for key, reason in changed
        if reason != Block.Reason.BOUNCED and not key.startswith(erased.PREFIX)
    )


def trail(recipient: Recipient) -> QuerySet[ConsentChange]:
    """Changes to this person and to the addresses that they have now, newest first."""
    addresses = [key for key in (recipient.email_key, recipient.phone) if key]
    return ConsentChange.objects.filter(Q(user_id=recipient.pk) | Q(address_key__in=addresses)).order_by("-id")


def describe(change: ConsentChange) -> dict[str, Any]:
    return {
        "at": change.created_at,
        "source": change.source,
        "address": change.address_key,
        "setting": change.setting,
        "from": change.before,
        "to": change.after,
    }


def value_in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return f"{value['start']}\N{EN DASH}{value['end']}"
    return "not set" if value is None else f"{value} an hour"


def in_words(change: ConsentChange) -> str:
    group, _, name = change.setting.partition(".")
    match group:
        case "blocks":
            label = Block.Reason(name).label
            return (
                f"{change.address_key} {label}, and was blocked"
                if change.after
                else f"{change.address_key} was unblocked"
            )
        case "muted_templates":
            return f"{'Muted' if change.after else 'Unmuted'} {name}"
        case "categories":
            category, _, channel = name.rpartition(".")
            subject = f"{CHANNEL_NAMES[channel]} for {category}"
        case "hourly_caps":
            subject = f"{CHANNEL_NAMES[name]} cap"
        case _:
            subject = "General opt-out" if group == "opted_out" else "Quiet hours"
    return f"{subject}: was {value_in_words(change.before)}, now {value_in_words(change.after)}"
