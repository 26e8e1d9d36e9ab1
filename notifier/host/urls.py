"""The one include of an existing Django project. Each view runs as it would in Notifier's own project."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase
from django.template.response import SimpleTemplateResponse
from django.urls import (
    URLPattern,
    URLResolver,
    get_script_prefix,
    get_urlconf,
    include,
    path,
    re_path,
    resolve,
    reverse,
    set_urlconf,
)

from notifier import endpoints
from notifier.host import templates
from notifier.host.site import site

CONSOLE = "console/"

View = Callable[..., HttpResponseBase]


def _mount() -> str:
    """The prefix of the include, such as `notifier/`."""
    return reverse("notifier:console").removeprefix(get_script_prefix()).removesuffix(CONSOLE)


def _hosted(view: View) -> View:
    """Outside ATOMIC_REQUESTS and LoginRequiredMiddleware, and unknown to the project's API schema."""

    @login_not_required
    @transaction.non_atomic_requests
    def serve(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with templates.ours():
            return view(request, *args, **kwargs)

    serve.csrf_exempt = getattr(view, "csrf_exempt", False)  # type: ignore[attr-defined]
    return serve


def _endpoint(view: View) -> View:
    """NOTIFIER_PUBLIC_URL ends with the prefix, so the path that is added to it must not start with that too."""

    def serve(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        whole = request.path_info
        request.path_info = "/" + whole.removeprefix(f"/{_mount()}")
        try:
            return view(request, *args, **kwargs)
        finally:
            request.path_info = whole

    serve.csrf_exempt = getattr(view, "csrf_exempt", False)  # type: ignore[attr-defined]
    return _hosted(serve)


def _endpoints(patterns: Iterable[URLPattern | URLResolver]) -> Iterator[URLPattern | URLResolver]:
    for entry in patterns:
        if isinstance(entry, URLResolver):
            yield URLResolver(entry.pattern, list(_endpoints(entry.url_patterns)), entry.default_kwargs)
        else:
            yield URLPattern(entry.pattern, _endpoint(entry.callback), entry.default_args, entry.name)


@cache
def _console_urls(mount: str) -> Any:
    """The project's URLs, but that `admin:` names our site."""
    return (path(mount + CONSOLE, site.urls), path("", include(settings.ROOT_URLCONF)))


def _console(request: HttpRequest) -> HttpResponseBase:
    theirs = get_urlconf()
    set_urlconf(_console_urls(_mount()))
    try:
        request.resolver_match = found = resolve(request.path_info)
        response: HttpResponseBase = found.func(request, *found.args, **found.kwargs)
        return response.render() if isinstance(response, SimpleTemplateResponse) else response
    finally:
        set_urlconf(theirs)


app_name = "notifier"
urlpatterns = [re_path(f"^{CONSOLE}", _hosted(_console), name="console"), *_endpoints(endpoints.urlpatterns)]
