from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, JsonResponse
from rest_framework.request import Request

from notifier import sql
from notifier.api import ApiView


def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "alive"})


def ready(request: HttpRequest) -> JsonResponse:
    """Accepting needs only the database."""
    try:
        sql.run("SELECT 1")
    except (DatabaseError, InterfaceError):
        return JsonResponse({"status": "The database does not answer."}, status=503)
    return JsonResponse({"status": "ready"})


class MetricsView(ApiView):
    scopes = ("metrics",)

    def get(self, request: Request) -> HttpResponse:
        from apps.operations.metrics import exposition

        return HttpResponse(exposition(), content_type="text/plain; version=0.0.4; charset=utf-8")
