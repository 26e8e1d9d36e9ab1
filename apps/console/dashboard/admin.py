from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import path
from django.views.decorators.http import require_POST
from unfold.admin import ModelAdmin

from apps.console.models import Dashboard
from apps.delivery import pauses
from apps.delivery.admin import log
from apps.delivery.models import Pause
from notifier.conf import standalone
from notifier.errors import Invalid

TEMPLATE = "notifier/dashboard/page.html"


def with_dashboard(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    # Every process loads the admin, and only the web server needs what this imports.
    from apps.console.dashboard import page

    return context | page.context(request)


@admin.register(Dashboard)
class DashboardAdmin(ModelAdmin):
    def get_urls(self) -> Any:
        view = self.admin_site.admin_view
        return [
            path("", view(self.changelist_view), name="notifier_console_dashboard_changelist"),
            path("pause/", view(require_POST(self.pause)), name="notifier_console_dashboard_pause"),
            path("resume/", view(require_POST(self.resume)), name="notifier_console_dashboard_resume"),
        ]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        context = with_dashboard(request, self.admin_site.each_context(request))
        if not context["parts"]:
            raise PermissionDenied
        return TemplateResponse(request, TEMPLATE, context)

    def pause(self, request: HttpRequest) -> HttpResponse:
        return self._switch(request, "add", pauses.pause, "Paused")

    def resume(self, request: HttpRequest) -> HttpResponse:
        return self._switch(request, "delete", pauses.resume, "Resumed")

    def _switch(self, request: HttpRequest, right: str, switch: Any, done: str) -> HttpResponse:
        if not request.user.has_perm(f"notifier_delivery.{right}_pause"):
            raise PermissionDenied
        kind, _, name = request.POST.get("what", "").partition(" ")
        if kind not in pauses.BY_OPERATORS or not name.isprintable():
            messages.error(request, "Choose a provider, a lane or a template.")
        else:
            try:
                sentence = f"{done} the {kind} {', '.join(switch(kind, name))}."
            except (Invalid, ImproperlyConfigured) as error:
                messages.error(request, str(error))
            else:
                log(request, Pause, sentence)
                messages.success(request, sentence)
        return redirect("admin:index" if standalone() else "admin:notifier_console_dashboard_changelist")
