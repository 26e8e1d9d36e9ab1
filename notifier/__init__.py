"""Notifier's Python interface. Importing it needs no Django settings; the first call sets Django up if nobody has."""

from notifier.errors import Conflict, Invalid, InvalidNotification, NotFound, NotifierError
from notifier.interface import (
    cancel,
    explain,
    notify,
    notify_many,
    notify_topic,
    register_device,
    set_preferences,
    set_recipient,
    status,
)
from notifier.results import Accepted, Cancellation, ChannelOutlook, ChannelResult, Explanation, Report

__all__ = [
    "Accepted",
    "Cancellation",
    "ChannelOutlook",
    "ChannelResult",
    "Conflict",
    "Explanation",
    "Invalid",
    "InvalidNotification",
    "NotFound",
    "NotifierError",
    "Report",
    "cancel",
    "explain",
    "notify",
    "notify_many",
    "notify_topic",
    "register_device",
    "set_preferences",
    "set_recipient",
    "status",
]
