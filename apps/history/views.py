from dataclasses import dataclass
from datetime import datetime
from typing import Annotated
from uuid import UUID

from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.catalog import versions
from apps.history.models import Notification
from apps.history.reports import report, reports
from notifier.api import ApiView
from notifier.results import Report
from notifier.validation import Input, Name, parse


class StatusView(ApiView):
    scopes = ("history", "send")

    def get(self, request: Request, notification_id: str) -> Response:
        return Response(report(notification_id))


class HistoryQuery(Input):
    user_id: Name | None = None
    event_id: Name | None = None
    cursor: UUID | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 50


@dataclass(frozen=True)
class HistoryEntry(Report):
    notification_id: UUID
    user_id: str
    template_id: str
    version: int
    event_id: str | None
    created_at: datetime


def list_notifications(request: Request) -> Response:
    """A page of history, newest first."""
    query = parse(HistoryQuery, {name: value for name, value in request.query_params.dict().items() if value})
    filters = {"user_id": query.user_id, "event_id": query.event_id, "id__lt": query.cursor}
    found = Notification.objects.filter(gathered=None, **{name: value for name, value in filters.items() if value})
    page = list(found.order_by("-id")[: query.limit + 1])
    templates = versions.load(notification.version_id for notification in page)
    results = [
        HistoryEntry(
            notification_id=notification.id,
            user_id=notification.user_id,
            template_id=templates[notification.version_id].key,
            version=templates[notification.version_id].number,
            event_id=notification.event_id,
            created_at=notification.created_at,
            **vars(state),
        )
        for notification, state in zip(page, reports(page[: query.limit]), strict=False)
    ]
    return Response({"results": results, "next": page[query.limit - 1].id if len(page) > query.limit else None})
