from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from rest_framework.request import Request
from rest_framework.response import Response

from apps.operations import dossier, erasure
from apps.recipients.views import ProfileView, RecipientView
from notifier import sql
from notifier.api import ApiView, require_scope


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


class PersonView(ProfileView):
    def delete(self, request: Request, user_id: str) -> Response:
        erasure.erase(user_id)
        return Response(status=204)


class ExportView(RecipientView):
    def get(self, request: Request, user_id: str) -> StreamingHttpResponse:
        require_scope(request, "history")
        return StreamingHttpResponse(dossier.stream(user_id), content_type="application/json")
