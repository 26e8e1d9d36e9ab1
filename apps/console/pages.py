"""What the console's pages share: addresses, the admin's frame, guards, and the record of what staff did."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.admin.models import CHANGE, LogEntry
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponseNotAllowed
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.text import capfirst
from unfold.admin import ModelAdmin

View = Callable[..., Any]


class ConsoleAdmin(ModelAdmin):
    def route(self, pattern: str, name: str, view: View, /, **fixed: Any) -> URLPattern:
        def framed(request: HttpRequest, **arguments: Any) -> Any:
            return self.framed(request, view, **arguments, **fixed)

        return path(
            pattern, self.admin_site.admin_view(framed), name=f"{self.opts.app_label}_{self.opts.model_name}_{name}"
        )

    def framed(self, request: HttpRequest, view: View, /, **arguments: Any) -> Any:
        """The view's page inside the admin's sidebar and header, as is the sentence of an Http404 that it raises."""
        try:
            response = view(request, **arguments)
        except Http404 as error:
            response = TemplateResponse(request, "notifier/missing.html", {"sentence": str(error)}, status=404)
        if isinstance(response, TemplateResponse):
            request.current_app = self.admin_site.name
            own = response.context_data or {}
            title = str(own.get("original") or capfirst(self.opts.verbose_name_plural))
            response.context_data = {**self.admin_site.each_context(request), "opts": self.opts, "title": title, **own}
        return response


def adding(response: Any, **context: Any) -> Any:
    """The response, with more context if it is a page."""
    if isinstance(response, TemplateResponse):
        response.context_data = context | (response.context_data or {})
    return response


def guard(methods: str, may: Callable[[HttpRequest], bool]) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if not may(request):
                raise PermissionDenied
            if request.method not in methods.split():
                return HttpResponseNotAllowed(methods.split())
            return view(request, *args, **kwargs)

        return guarded

    return decorate


def log(request: HttpRequest, about: Model, message: str, action: int = CHANGE) -> None:
    LogEntry.objects.log_actions(request.user.pk, [about], action, message)  # type: ignore[arg-type]
