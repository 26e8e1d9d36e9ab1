from collections.abc import Callable

from django.contrib import admin
from django.contrib.auth.decorators import permission_required
from django.http import HttpResponse
from django.urls import URLPattern, path

from apps.sandbox import views

PERMISSION = "notifier_intake.view_apikey"
"""The pages show login codes, so being staff is not enough."""


def _page(route: str, view: Callable[..., HttpResponse], name: str) -> URLPattern:
    return path(route, admin.site.admin_view(permission_required(PERMISSION, raise_exception=True)(view)), name=name)


urlpatterns = [
    _page("", views.page, "sandbox"),
    _page("after/<int:after>", views.news, "sandbox-news"),
    _page("emails/<int:number>", views.email, "sandbox-email"),
    _page("inbox", views.inbox, "sandbox-inbox"),
    _page("inbox/token", views.token, "sandbox-token"),
    _page("inbox/play/<slug:scene>", views.play, "sandbox-play"),
]
