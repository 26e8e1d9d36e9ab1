"""Endpoints' secrets, and Standard Webhooks signatures."""

import base64
import secrets

from django.utils import timezone
from standardwebhooks.webhooks import Webhook

from notifier import crypto


def new_secret() -> str:
    """Sealed."""
    return crypto.seal(b"whsec_" + base64.b64encode(secrets.token_bytes(32)))


def reveal(sealed: str) -> str:
    return crypto.unseal(sealed).decode()


def headers(secret: str, webhook_id: str, body: bytes) -> dict[str, str]:
    """For an attempt that starts now."""
    now = timezone.now()
    return {
        "webhook-id": webhook_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(webhook_id, now, body),
    }
