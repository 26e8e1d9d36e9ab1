"""Statuses and reasons, as every page names them."""

STATUSES = {"delivered": "Delivered", "sent": "Sent", "queued": "Waiting", "failed": "Failed", "suppressed": "Not sent"}
_REASONS = {
    ("sent", ""): "The provider took it, and has not said that it arrived",
    ("queued", ""): "In line to be sent",
    ("queued", "scheduled"): "Scheduled for later",
    ("queued", "digest"): "Being gathered into a digest",
    ("queued", "quiet_hours"): "Until their quiet hours end",
    ("queued", "capped"): "Until their hourly cap allows it",
    ("queued", "fallback"): "Another channel goes first",
    ("queued", "retrying"): "It will be tried again",
    ("queued", "paused"): "Sending is paused",
    ("queued", "outcome_unknown"): "Finding out whether the provider took it",
    ("failed", "rejected"): "The provider or a filter refused it",
    ("failed", "bad_address"): "The address or device does not work",
    ("failed", "bounced"): "It bounced",
    ("failed", "render_error"): "The template could not be filled in",
    ("failed", "expired"): "It expired before it could be sent",
    ("failed", "attempts_exhausted"): "The provider kept turning it away",
    ("failed", "outcome_unknown"): "The provider never answered, so it may have arrived",
    ("suppressed", "opted_out"): "They have not agreed to this kind of message",
    ("suppressed", "muted"): "They muted this template",
    ("suppressed", "address_blocked"): "The address is blocked",
    ("suppressed", "no_address"): "They have no address or device for the channel",
    ("suppressed", "no_provider"): "No provider is set up for the channel",
    ("suppressed", "not_allowed"): "This installation may not send to the address",
    ("suppressed", "capped"): "They had reached their hourly cap",
    ("suppressed", "cooldown"): "It came too soon after another",
    ("suppressed", "superseded"): "A newer message replaced it",
    ("suppressed", "cancelled"): "It was cancelled",
    ("suppressed", "not_needed"): "Another channel had reached them",
}


def why(status: str, reason: str) -> str:
    return _REASONS.get((status, reason)) or reason.replace("_", " ").capitalize()
