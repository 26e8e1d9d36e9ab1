"""Django's WSGI handlers: one for pages, and one without their middleware for the API."""

import os
import threading
import time
from typing import Any

from django.core.handlers.exception import convert_exception_to_response
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_started
from django.core.wsgi import get_wsgi_application
from django.db import connection

TRUSTED_FOR = 0.1
"""Seconds after a database connection's health check in which it is not checked again."""

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "notifier.settings")
_pages = get_wsgi_application()


class _Api(WSGIHandler):
    """Sessions, messages, CSRF and static files mean nothing to a bearer of a key, and cost a tenth of its request."""

    def load_middleware(self, is_async: bool = False) -> None:
        self._view_middleware = self._template_response_middleware = self._exception_middleware = ()
        self._middleware_chain = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]


class _Checks(threading.local):
    last = 0.0

    def skip_if_recent(self, **_: Any) -> None:
        if (now := time.monotonic()) < self.last + TRUSTED_FOR:
            connection.health_check_done = True
        else:
            self.last = now


_api, _checks = _Api(), _Checks()
request_started.connect(_checks.skip_if_recent, weak=False)


def application(environ: dict[str, Any], start_response: Any) -> Any:
    for_programs = "HTTP_AUTHORIZATION" in environ and environ["PATH_INFO"].startswith("/api/")
    return (_api if for_programs else _pages)(environ, start_response)
