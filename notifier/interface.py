"""What backend code calls. Each function runs on Django's default connection, in its transaction if one is open."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, TypedDict, Unpack
from uuid import UUID

from notifier.embedding import off_loop, with_django
from notifier.errors import in_batch
from notifier.results import Accepted, Cancellation, Explanation, Report, UserToken
from notifier.vocabulary import Channel, Platform, Priority

Id = str | int | UUID
"""A number or a UUID stands for its text."""


class RecipientFields(TypedDict, total=False):
    name: str | None
    email: str | None
    phone: str | None
    locale: str | None
    timezone: str | None
    attributes: Mapping[str, Any] | None


class SharedOptions(TypedDict, total=False):
    event_id: Id | None
    priority: Priority | None
    channels: Sequence[Channel] | None
    locale: str | None
    scheduled_for: datetime | str | None
    expires_at: datetime | str | None
    collapse_key: Id | None
    cancel_key: Id | None


class SendOptions(SharedOptions, total=False):
    recipient: RecipientFields | None
    to: Mapping[str, str] | None
    attachments: Sequence[Mapping[str, str | bytes]] | None


class PreferenceChoices(TypedDict, total=False):
    categories: Mapping[str, Mapping[Channel, bool | None] | None] | None
    opted_out: bool | None
    muted_templates: Sequence[str] | None
    hourly_caps: Mapping[Channel, int | None] | None
    quiet_hours: Mapping[str, str | None] | None


class DeviceDetails(TypedDict, total=False):
    app_version: str | None
    keys: Mapping[str, str] | None


@with_django
def notify(
    template_id: str, user_id: Id, template_params: Mapping[str, Any] | None = None, **options: Unpack[SendOptions]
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


async def anotify(
    template_id: str, user_id: Id, template_params: Mapping[str, Any] | None = None, **options: Unpack[SendOptions]
) -> Accepted:
    """`notify`, without blocking the event loop.

    Async code cannot open a Django transaction, so this has committed when it returns. It joins one only if
    synchronous code opened it and then called into async code with `async_to_sync`, as Django's TestCase does.
    """
    return await off_loop(notify, template_id, user_id, template_params, **options)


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
                if not isinstance(answer, Accepted):
                    raise in_batch(answer, len(accepted))
                accepted.append(answer)
    return accepted


@with_django
def notify_topic(
    template_id: str,
    topic: str,
    template_params: Mapping[str, Any] | None = None,
    *,
    exclude: Sequence[Id] | None = None,
    **options: Unpack[SharedOptions],
) -> Accepted:
    """Accept one notification for each of a topic's subscribers but those in `exclude`. Its id is a campaign's.

    Raises InvalidNotification or Conflict; either leaves the transaction usable.
    """
    from apps.campaigns import topic_sends

    request = {"template_id": template_id, "template_params": template_params, "exclude": exclude, **options}
    return topic_sends.accept(topic, request)


@with_django
def cancel(cancel_key: Id | None = None, *, notification_id: str | None = None) -> Cancellation:
    """Stop what has not left of one notification, or of all with a `cancel_key`. Raises Invalid or NotFound."""
    from apps.campaigns import cancelling

    return cancelling.cancel({"cancel_key": cancel_key, "notification_id": notification_id})


@with_django
def explain(
    template_id: str, user_id: Id, template_params: Mapping[str, Any] | None = None, **options: Unpack[SendOptions]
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
def set_recipient(user_id: Id, **fields: Unpack[RecipientFields]) -> None:
    """Create or change a recipient. A field left out keeps its value, and None clears it. Raises Invalid."""
    from apps.recipients import profiles
    from notifier.validation import parse

    profiles.save([(profiles.user_id(user_id), parse(profiles.Profile, fields))])


@with_django
def set_preferences(user_id: Id, **choices: Unpack[PreferenceChoices]) -> None:
    """Change what a recipient has chosen, as in `categories={"marketing": {"email": False}}`. Raises Invalid."""
    from apps.recipients import preferences, profiles
    from notifier.validation import parse

    preferences.change(profiles.user_id(user_id), parse(preferences.Choices, choices))


@with_django
def register_device(user_id: Id, platform: Platform, token: str, **details: Unpack[DeviceDetails]) -> None:
    """Make a recipient the one owner of a push token. Raises Invalid."""
    from apps.recipients import devices, profiles
    from notifier.validation import parse

    registration = parse(devices.Registration, {"platform": platform, "token": token, **details})
    devices.register(profiles.user_id(user_id), registration)


@with_django
def user_token(user_id: Id, *, expires_in: int = 3600) -> UserToken:
    """The bearer token of that user's own browser or app. Raises Invalid."""
    from apps.recipients import profiles, tokens
    from notifier.validation import parse

    person, wish = profiles.user_id(user_id), parse(tokens.Wish, {"expires_in": expires_in})
    profiles.save([(person, profiles.Profile())])
    return UserToken(**tokens.issue(person, wish.expires_in))


@with_django
def erase_recipient(user_id: Id) -> None:
    """Erase all that is held of a person, but for their opt-outs and blocks. In a transaction, once that commits."""
    from apps.operations.erasure import erase_on_commit

    erase_on_commit(user_id)


@with_django
def export_recipient(user_id: Id) -> dict[str, Any]:
    """All that is held of a person, with secrets masked."""
    from apps.operations import dossier

    return dossier.export(user_id)
