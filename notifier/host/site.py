"""An admin site for Notifier's pages alone. Who may enter, and how they log in, is up to the project's own admin."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from unfold.sites import UnfoldAdminSite

from apps.console.dashboard.admin import TEMPLATE, with_dashboard
from notifier.installed import APPS


class Site(UnfoldAdminSite):
    # No such setting exists, so a project's own UNFOLD does not reach these pages.
    settings_name = "NOTIFIER_UNFOLD"
    index_template = TEMPLATE

    def has_permission(self, request: HttpRequest) -> bool:
        return admin.site.has_permission(request)

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"), _theirs("login"))

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect(_theirs("password_change"))

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().index(request, with_dashboard(request, {}))

    def extra_context(self, context: dict[str, Any], request: HttpRequest) -> dict[str, Any]:
        return context | {"site_title": "Notifier", "site_header": "Notifier", "site_url": None}


def _theirs(page: str) -> str:
    return reverse(f"admin:{page}", urlconf=settings.ROOT_URLCONF)


site = Site()


def take_own_pages() -> None:
    """Our admin modules register with the default site, which here is the project's."""
    for name in APPS:
        if find_spec(f"{name}.admin"):
            import_module(f"{name}.admin")
    for model in apps.get_models():
        if model._meta.app_config.name in APPS and admin.site.is_registered(model):
            site.register(model, type(admin.site.get_model_admin(model)))
            admin.site.unregister(model)
