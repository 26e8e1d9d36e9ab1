"""What backend code calls. Each function runs on Django's default connection, in its transaction if one is open."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, TypedDict, Unpack

from notifier.embedding import with_django
from notifier.errors import Conflict, Problem, dotted
from notifier.results import Accepted, Cancellation, Explanation, Report
from notifier.vocabulary import Channel, Platform, Priority


class RecipientFields(TypedDict, total=False):
    name: str | None
    email: str | None
    phone: str | None
    locale: str | None
    timezone: str | None
    attributes: Mapping[str, Any] | None


class SharedOptions(TypedDict, total=False):
    event_id: str | None
    priority: Priority | None
    channels: Sequence[Channel] | None
    locale: str | None
    scheduled_for: datetime | str | None
    expires_at: datetime | str | None
    collapse_key: str | None
    cancel_key: str | None


class SendOptions(SharedOptions, total=False):
    recipient: RecipientFields | None
    to: Mapping[str, str] | None
    attachments: Sequence[Mapping[str, str | bytes]] | None


@with_django
def notify(
    template_id: str, user_id: str, template_params: Mapping[str, Any] | None = None, **options: Unpack[SendOptions]
) -> Accepted:
    """Accept one notification. It is sent once the surrounding transaction commits, and never if that rolls back.

    Raises InvalidNotification or Conflict; either leaves the transaction usable.
    """
    from apps.intake.accepting import accept

    request = {"template_id": template_id, "user_id": user_id, "template_params": template_params, **options}
    [answer] = accept([request])
    if isinstance(answer, Accepted):
        return answer
    raise answer


@with_django
def notify_many(notifications: Iterable[Mapping[str, Any]]) -> list[Accepted]:
    """Accept any number of notifications, each a dict of `notify`'s arguments: all of them, or none.

    The error for the first that is refused names its place, as in `notifications.3.user_id`.
    """
    from django.db import transaction

    from apps.intake.accepting import accept
    from apps.intake.requests import MAX_BATCH

    accepted: list[Accepted] = []
    remaining = iter(notifications)
    with transaction.atomic():
        while chunk := list(islice(remaining, MAX_BATCH)):
            for answer in accept(chunk):
                if isinstance(answer, Accepted):
                    accepted.append(answer)
                    continue
                place = f"notifications.{len(accepted)}"
                if isinstance(answer, Conflict):
                    raise Conflict(f"{place}.{answer}")
                raise type(answer)(*(Problem(dotted((place, field)), message) for field, message in answer.problems))
    return accepted


@with_django
def notify_topic(
    template_id: str,
    topic: str,
    template_params: Mapping[str, Any] | None = None,
    *,
    exclude: Sequence[str] | None = None,
    **options: Unpack[SharedOptions],
) -> Accepted:
    """Accept one notification for each of a topic's subscribers but those in `exclude`. Its id is a campaign's.

    Raises InvalidNotification or Conflict; either leaves the transaction usable.
    """
    from apps.campaigns import topic_sends

    request = {"template_id": template_id, "template_params": template_params, "exclude": exclude, **options}
    return topic_sends.accept(topic, request)


@with_django
def cancel(cancel_key: str | None = None, *, notification_id: str | None = None) -> Cancellation:
    """Stop what has not left of one notification, or of all with a `cancel_key`. Raises Invalid or NotFound."""
    from apps.campaigns import cancelling

    return cancelling.cancel({"cancel_key": cancel_key, "notification_id": notification_id})


@with_django
def explain(
    template_id: str, user_id: str, template_params: Mapping[str, Any] | None = None, **options: Unpack[SendOptions]
) -> Explanation:
    """What `notify` would send now, and which rule decides for each channel. It sends and stores nothing."""
    from apps.intake import explaining

    return explaining.explain(
        {"template_id": template_id, "user_id": user_id, "template_params": template_params, **options}
    )


@with_django
def status(notification_id: str) -> Report:
    """How a notification has fared so far. Raises NotFound."""
    from apps.history.reports import report

    return report(notification_id)


@with_django
def set_recipient(user_id: str, **fields: Unpack[RecipientFields]) -> None:
    """Create or change a recipient. A field left out keeps its value, and None clears it. Raises Invalid."""
    from apps.recipients import profiles
    from notifier.validation import parse

    profiles.save([(profiles.user_id(user_id), parse(profiles.Profile, fields))])


@with_django
def set_preferences(user_id: str, **choices: Any) -> None:
    """Change what a recipient has chosen, as in `categories={"marketing": {"email": False}}`. Raises Invalid."""
    from apps.recipients import preferences, profiles
    from notifier.validation import parse

    preferences.change(profiles.user_id(user_id), parse(preferences.Choices, choices))


@with_django
def register_device(user_id: str, platform: Platform, token: str, **details: Any) -> None:
    """Make a recipient the one owner of a push token. Raises Invalid."""
    from apps.recipients import devices, profiles
    from notifier.validation import parse

    registration = parse(devices.Registration, {"platform": platform, "token": token, **details})
    devices.register(profiles.user_id(user_id), registration)
