"""What the Python interface returns."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Accepted:
    id: str
    replayed: bool
    """True if this `event_id` had been accepted before; then `id` is that notification's, and nothing new is sent."""


@dataclass(frozen=True)
class ChannelResult:
    delivery_id: str
    channel: str
    status: str
    reason: str | None
    detail: str | None
    sent_at: datetime | None = None
    delivered_at: datetime | None = None
    opened_at: datetime | None = None
    clicked_at: datetime | None = None


@dataclass(frozen=True)
class Report:
    status: str
    reason: str | None
    channel_results: list[ChannelResult]


@dataclass(frozen=True)
class Cancellation:
    """Counts of notifications. One that had already ended without leaving is in neither."""

    cancelled: int
    too_late: int


@dataclass(frozen=True)
class ChannelOutlook:
    channel: str
    would_send: bool
    """Whether it would leave at once."""
    status: str
    reason: str | None
    detail: str | None
    not_before: datetime | None


@dataclass(frozen=True)
class Explanation:
    would_send: bool
    channel_results: list[ChannelOutlook]


@dataclass(frozen=True)
class UserToken:
    token: str
    expires_at: datetime
