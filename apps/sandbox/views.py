"""The staff page that shows what the stand-ins received."""

from datetime import UTC, datetime
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.shortcuts import render

from apps.history.frames import framed_email
from apps.sandbox.client import Sandbox, SandboxError
from notifier.conf import conf
from notifier.vocabulary import Channel

CHANNELS: tuple[Channel, ...] = ("email", "sms", "push")
SHOWN = 25
TIMEOUT = 3
LAST_ID = 2**62


def page(request: HttpRequest) -> HttpResponse:
    context = {**admin.site.each_context(request), "title": "Sandbox", "shown": SHOWN, **_news(after=0)}
    return render(request, "sandbox/page.html", context)


def news(request: HttpRequest, after: int) -> HttpResponse:
    return render(request, "sandbox/board.html", _news(min(after, LAST_ID)))


def email(request: HttpRequest, number: int) -> HttpResponse:
    try:
        found = _sandbox().received("email", after=number - 1, before=number + 1) if number < LAST_ID else []
    except SandboxError:
        found = []
    if not found:
        return HttpResponseNotFound("The sandbox no longer has this email.")
    return framed_email(found[0].html)


def _sandbox() -> Sandbox:
    if not conf().sandbox_url:
        raise SandboxError("No sandbox is in use: NOTIFIER_SANDBOX_URL is not set. Messages go to your own providers.")
    return Sandbox(conf().sandbox_url, TIMEOUT)


def _news(after: int) -> dict[str, Any]:
    try:
        sandbox = _sandbox()
        # Each channel is a call of its own, so all three stop at the same message and none is skipped.
        newest = max((message.id for message in sandbox.received(after=after, last=1)), default=after)
        found = {name: sandbox.received(name, after=after, before=newest + 1, last=SHOWN) for name in CHANNELS}
    except SandboxError as error:
        return {"after": after, "problem": str(error)}
    channels = {
        name: [(message, datetime.fromtimestamp(message.at, UTC)) for message in reversed(messages)]
        for name, messages in found.items()
    }
    return {"after": newest, "channels": channels}
