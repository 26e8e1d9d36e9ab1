"""Turns jobs into the messages that providers send."""

import base64
import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import orjson
from cryptography.fernet import InvalidToken

from apps.catalog.rendered import Email
from apps.catalog.rendering import RenderError
from apps.delivery import rules
from apps.delivery.jobs import Job
from apps.delivery.steps import Step
from apps.history import models, status
from apps.history.content import content_of, unsubscribe_url
from apps.providers.base import Attachment, Message

logger = logging.getLogger(__name__)


def attachments_of(jobs: Sequence[Job]) -> dict[str, list[Attachment]]:
    """By notification id."""
    found = defaultdict(list)
    if ids := [UUID(job.notification_id) for job in jobs if job.attachment_bytes is not None]:
        for row in models.Attachment.objects.filter(notification__in=ids).order_by("id"):
            found[str(row.notification_id)].append(Attachment(row.filename, row.content_type, bytes(row.content)))
    return found


def compose(job: Job, name: str, attachments: Sequence[Attachment]) -> Message[Any] | Step:
    """The message, or the step that ends a job which cannot be rendered."""
    try:
        return _message(job, name, attachments)
    except RenderError as error:
        detail = str(error)
    except Exception:
        logger.exception("Delivery %s could not be composed.", job.claim.id)
        detail = "Notifier failed to render it."
    return rules.end(job, status.failed("render_error"), detail)


def _message(job: Job, name: str, attachments: Sequence[Attachment]) -> Message[Any]:
    params = orjson.loads(job.params)
    if job.claim.secrets:
        try:
            params |= job.secrets()
        except InvalidToken:
            raise RenderError(
                "template_params", "The secret ones were encrypted under another NOTIFIER_SECRET_KEY."
            ) from None
    return Message(
        id=job.claim.id,
        address=job.address,
        content=content_of(job.template, job, params, job.category),
        priority=job.priority,
        expires_at=job.expires_at,
        name=name,
        collapse_key=job.collapse_key and _collapse_key(job.template.template_id, job.collapse_key),
        attachments=attachments,
        headers=_one_click(job) if job.channel == "email" and job.template.kind != "transactional" else None,
        has_secret=bool(job.template.secret_params),
        keys=job.keys,
    )


def _one_click(job: Job) -> dict[str, str]:
    """RFC 8058."""
    url = unsubscribe_url(job.template, job, job.category)
    return {"List-Unsubscribe": f"<{url}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}


def size_of(message: Message[Any]) -> int:
    """Roughly the bytes that it takes to send."""
    match message.content:
        case Email(html=html, text=text):
            files = sum(len(attachment.content) for attachment in message.attachments)
            return files + sum(map(len, (*html.pieces, *html.values, *text.pieces, *text.values)))
        case content:
            return len(content.body)


def _collapse_key(template_id: int, key: str) -> str:
    digest = hashlib.blake2b(f"{template_id}:{key}".encode(), digest_size=18).digest()
    return base64.urlsafe_b64encode(digest).decode()
