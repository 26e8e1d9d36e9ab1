"""The words that every app shares."""

from typing import Literal, get_args

Channel = Literal["email", "sms", "push", "in_app"]
Priority = Literal["critical", "high", "normal", "low"]
Kind = Literal["transactional", "marketing", "social"]
Platform = Literal["fcm", "apns", "webpush"]

CHANNELS: tuple[Channel, ...] = get_args(Channel)
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
KINDS: tuple[Kind, ...] = get_args(Kind)
PLATFORMS: tuple[Platform, ...] = get_args(Platform)

CHANNEL_NAMES: dict[str, str] = {"email": "Email", "sms": "SMS", "push": "Push", "in_app": "In-app"}
ADDRESSED: frozenset[Channel] = frozenset({"email", "sms"})
"""The channels whose addresses people type, and which can be blocked."""

INBOX = "inbox"
"""The address of every in-app delivery."""

MASK = "••••••"
"""What stands in place of a secret param."""

STAFF_PREFIX = "notifier-staff:"
"""Starts the user id under which a member of staff gets their tests."""
