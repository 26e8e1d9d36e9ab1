"""Who may do what to a campaign, and the record of what they did."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.admin.models import CHANGE, LogEntry
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import redirect

from apps.campaigns.models import Campaign

READ = "view change"
"""As everywhere in Django's admin, whoever may change a thing may see it."""

View = Callable[..., Any]


def may(request: HttpRequest, verbs: str) -> bool:
    """Any one of them is enough."""
    return any(request.user.has_perm(f"notifier_campaigns.{verb}_campaign") for verb in verbs.split())


def allow(methods: str, verbs: str = READ) -> Callable[[View], View]:
    def guard(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any) -> Any:
            if not may(request, verbs):
                raise PermissionDenied
            if request.method not in methods.split():
                return HttpResponseNotAllowed(methods.split())
            return view(request, *args)

        return guarded

    return guard


def log(request: HttpRequest, campaign: Campaign, message: str, action: int = CHANGE) -> None:
    LogEntry.objects.log_actions(request.user.pk, [campaign], action, message)  # type: ignore[arg-type]


def page_of(campaign: Campaign) -> HttpResponse:
    return redirect("admin:notifier_campaigns_campaign_change", campaign.pk)
