"""The shapes of answers that are built as dicts. The tests hold each to what its view really sends."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Generic, NotRequired, TypeVar
from uuid import UUID

from pydantic import Field
from typing_extensions import TypedDict  # Before Python 3.12, pydantic refuses the one in `typing`.

from apps.campaigns import models
from apps.campaigns.results import VariantResult
from apps.history.status import Status
from apps.intake.views import BatchReceipt
from apps.recipients.preferences import QuietHours
from notifier.vocabulary import Channel, Platform

Item = TypeVar("Item")


@dataclass
class Page(Generic[Item]):
    results: list[Item]
    next: str | None


@dataclass
class Fault:
    field: str
    detail: str


class Problem(TypedDict):
    """RFC 9457 problem details."""

    type: str
    title: str
    status: int
    detail: str
    errors: NotRequired[list[Fault]]


@dataclass
class BatchResults:
    results: list[BatchReceipt | Problem]


@dataclass
class Recipient:
    user_id: str
    name: str | None
    email: str | None
    phone: str | None
    locale: str | None
    timezone: str | None
    attributes: dict[str, Any]


@dataclass
class Device:
    platform: Platform
    token: str
    app_version: str | None
    last_seen_at: datetime
    active: bool


@dataclass
class Preferences:
    categories: dict[str, dict[Channel, bool]]
    opted_out: bool
    muted_templates: list[str]
    hourly_caps: dict[Channel, int]
    quiet_hours: QuietHours | None


@dataclass
class ConsentChange:
    at: datetime
    source: str
    address: str | None
    setting: str
    before: Annotated[bool | int | QuietHours | None, Field(alias="from")]
    to: bool | int | QuietHours | None


@dataclass
class Token:
    token: str
    expires_at: datetime


@dataclass
class Location:
    lat: float
    lng: float
    reported_at: datetime


@dataclass
class Campaign:
    id: UUID
    name: str
    status: Annotated[str, Field(json_schema_extra={"enum": [*models.Campaign.Status.values]})]
    counts: dict[Status, int]
    people: int
    variants: list[VariantResult]
    next_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    runs: list[UUID]


@dataclass
class InboxItem:
    id: UUID
    title: str
    body: str
    url: str
    data: dict[str, str]
    created_at: datetime
    seen_at: datetime | None
    read_at: datetime | None


@dataclass
class Inbox(Page[InboxItem]):
    unread: int


@dataclass
class Health:
    status: str
