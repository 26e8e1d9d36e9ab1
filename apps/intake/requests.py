"""The shape of a send request, on every way in."""

import base64
import binascii
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    SkipValidation,
    StringConstraints,
    model_validator,
)

from apps.recipients.addresses import Email, Locale, Phone
from apps.recipients.profiles import Profile, UserId
from notifier.errors import Invalid, Problem, TooLarge
from notifier.validation import Id, Input, Name
from notifier.vocabulary import Channel, Priority

MAX_BATCH = 1000
MAX_PARAMS_BYTES = 256 * 1024
MAX_ATTACHMENTS = 20
MAX_ATTACHMENT_BYTES = 20 * 1024 * 1024
HORIZON = timedelta(days=366)


def _written_out(value: Any) -> Any:
    if isinstance(value, datetime) or (isinstance(value, str) and ":" in value):
        return value
    raise ValueError("Must be a timestamp with a UTC offset, as in 2027-07-09T09:00:00+02:00.")


def within_horizon(moment: datetime) -> datetime:
    if moment > datetime.now(UTC) + HORIZON:
        raise ValueError("May be a year ahead at most.")
    if moment.year < 2000:
        raise ValueError("Is too far in the past.")
    return moment


def _decoded(value: Any) -> Any:
    """Text is base64; Python callers may pass the bytes themselves."""
    if not isinstance(value, str):
        return value
    try:
        return base64.b64decode("".join(value.split()), validate=True)
    except (binascii.Error, ValueError):
        raise ValueError("Is not valid base64.") from None


def _one_line(name: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", name):
        raise ValueError("Contains a line break or a control character.")
    return name


def _media_type(value: str) -> str:
    if not re.fullmatch(r"[\w.+-]+/[\w.+-]+(; ?[\w-]+=([\w.+-]+|\"[\w .+-]*\"))*", value, re.ASCII):
        raise ValueError("Must be a media type, such as application/pdf.")
    return value


Moment = Annotated[AwareDatetime, BeforeValidator(_written_out), AfterValidator(within_horizon)]


class AttachedFile(Input):
    filename: Annotated[Name, AfterValidator(_one_line)]
    content_type: Annotated[str, StringConstraints(max_length=200), AfterValidator(_media_type)] | None = None
    content: Annotated[bytes, BeforeValidator(_decoded), Field(min_length=1)]


def _small_enough(files: list[AttachedFile]) -> list[AttachedFile]:
    if sum(len(file.content) for file in files) > MAX_ATTACHMENT_BYTES:
        raise TooLarge(Problem("", f"Together they may be {MAX_ATTACHMENT_BYTES >> 20} MiB at most."))
    return files


class To(Input):
    email: Email | None = None
    phone: Phone | None = None


class Sendable(Input):
    """What a request may say, whether it is for one person or for many."""

    template_params: SkipValidation[dict[str, Any] | None] = None
    event_id: Id | None = None
    priority: Priority | None = None
    channels: Annotated[list[Channel], Field(min_length=1, max_length=10)] | None = None
    locale: Locale | None = None
    scheduled_for: Moment | None = None
    expires_at: Moment | None = None
    collapse_key: Id | None = None
    cancel_key: Id | None = None


class SendRequest(Sendable, UserId):
    template_id: Name
    recipient: Profile | None = None
    to: To | None = None
    attachments: (
        Annotated[list[AttachedFile], Field(max_length=MAX_ATTACHMENTS), AfterValidator(_small_enough)] | None
    ) = None


class Batch(Input):
    notifications: list[Any]


class CancelRequest(Input):
    cancel_key: Id | None = None
    notification_id: Id | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.cancel_key is None) == (self.notification_id is None):
            raise Invalid(Problem("cancel_key", "Give this or notification_id, and not both."))
        return self
