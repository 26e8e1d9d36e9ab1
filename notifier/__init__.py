"""Notifier's Python interface. Importing it needs no Django settings; the first call sets Django up if nobody has."""

from notifier.errors import Conflict, Denied, Invalid, InvalidNotification, NotFound, NotifierError, Unavailable
from notifier.interface import (
    anotify,
    cancel,
    erase_recipient,
    explain,
    export_recipient,
    notify,
    notify_many,
    notify_topic,
    register_device,
    set_preferences,
    set_recipient,
    status,
    user_token,
)
from notifier.results import Accepted, Cancellation, ChannelOutlook, ChannelResult, Explanation, Report, UserToken

__all__ = [
    "Accepted",
    "Cancellation",
    "ChannelOutlook",
    "ChannelResult",
    "Conflict",
    "Denied",
    "Explanation",
    "Invalid",
    "InvalidNotification",
    "NotFound",
    "NotifierError",
    "Report",
    "Unavailable",
    "UserToken",
    "anotify",
    "cancel",
    "erase_recipient",
    "explain",
    "export_recipient",
    "notify",
    "notify_many",
    "notify_topic",
    "register_device",
    "set_preferences",
    "set_recipient",
    "status",
    "user_token",
]
