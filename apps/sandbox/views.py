"""The staff pages: what the stand-ins received, and the inbox demo."""

from datetime import UTC, datetime
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotFound, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from apps.catalog import versions
from apps.history.frames import framed_email
from apps.operations import demo
from apps.recipients import tokens
from apps.recipients.models import Recipient
from apps.sandbox.client import Sandbox, SandboxError
from notifier.conf import conf
from notifier.errors import Invalid
from notifier.vocabulary import Channel

CHANNELS: tuple[Channel, ...] = ("email", "sms", "push")
SHOWN = 25
TIMEOUT = 3
LAST_ID = 2**62
TOKEN_SECONDS = 600


def page(request: HttpRequest) -> HttpResponse:
    context = {**admin.site.each_context(request), "title": "Sandbox", "shown": SHOWN, **_news(after=0)}
    return render(request, "sandbox/page.html", context | {"in_use": bool(conf().sandbox_url)})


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


def inbox(request: HttpRequest) -> HttpResponse:
    context = {
        **admin.site.each_context(request),
        "title": "Inbox demo",
        "shown": SHOWN,
        "person": _demo_people().first(),
        "likes": demo.LIKES,
        "live": versions.live(["post_liked", "safety_alert"]),
        **_news(after=0),
    }
    return render(request, "sandbox/inbox.html", context)


def token(request: HttpRequest) -> HttpResponse:
    return JsonResponse(tokens.issue(get_object_or_404(_demo_people()).pk, TOKEN_SECONDS))


@require_POST
def play(request: HttpRequest, scene: str) -> HttpResponse:
    if not _demo_people().exists() or scene not in demo.SCENES:
        raise Http404
    try:
        demo.SCENES[scene]()
    except Invalid as error:
        return HttpResponse(str(error), content_type="text/plain; charset=utf-8", status=422)
    return HttpResponse(status=204)


def _demo_people() -> QuerySet[Recipient]:
    """The demo's person, if loaded. With real providers there is no demo: its buttons would send real messages."""
    if not conf().sandbox_url:
        raise Http404
    return Recipient.objects.filter(pk=demo.PERSON)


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
