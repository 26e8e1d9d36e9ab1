"""Who may do what to a campaign."""

from collections.abc import Callable
from functools import partial

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.campaigns.models import Campaign
from apps.console.pages import View, guard


def _own(verbs: str) -> list[str]:
    return [f"notifier_campaigns.{verb}_campaign" for verb in verbs.split()]


_NEEDS_ONE_OF = {
    **{verb: _own(verb) for verb in ("add", "change", "delete", "start", "export")},
    "view": _own("view change"),  # As everywhere in Django's admin.
    "test": _own("add change start"),
    "pause": [*_own("change"), "notifier_delivery.add_pause"],
    "resume": [*_own("start"), "notifier_delivery.delete_pause"],
    "cancel": _own("change"),
}


def may(request: HttpRequest, deed: str) -> bool:
    return any(map(request.user.has_perm, _NEEDS_ONE_OF[deed]))


def rights(request: HttpRequest) -> dict[str, bool]:
    return {deed: may(request, deed) for deed in _NEEDS_ONE_OF}


def allow(methods: str, deed: str = "view") -> Callable[[View], View]:
    return guard(methods, partial(may, deed=deed))


def page_of(campaign: Campaign) -> HttpResponse:
    return redirect("admin:notifier_campaigns_campaign_change", campaign.pk)
