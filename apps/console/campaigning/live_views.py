"""A started campaign's page, and what can be done to it."""

from collections.abc import Callable
from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.template.response import TemplateResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from apps.campaigns import choosing, exporting, lifecycle
from apps.campaigns.models import Campaign
from apps.console.campaigning import progress, wording
from apps.console.campaigning.access import allow, page_of
from apps.console.pages import log
from notifier.errors import Conflict, Invalid


@allow("GET")
def page(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    context = progress.describe(campaign) | {"facts": wording.facts(campaign.plan, campaign.templates)}
    return TemplateResponse(request, "notifier/campaigning/live.html", context)


@allow("GET")
def standing(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    return TemplateResponse(request, "notifier/campaigning/standing.html", progress.describe(campaign))


@allow("GET")
def failures(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    """Apart from the page, since it reads all of the campaign's notifications."""
    again = Campaign.objects.filter(resend_of=campaign).first()
    context = {"again": again, "count": 0 if again else choosing.failures(campaign.pk).count()}
    return TemplateResponse(request, "notifier/campaigning/failures.html", context)


@allow("POST", "pause")
def pause(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    return _act(request, campaign, lifecycle.pause, "Paused.")


@allow("POST", "resume")
def resume(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    return _act(request, campaign, lifecycle.resume, "Resumed.")


@allow("GET POST", "cancel")
def cancel(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    if request.method == "POST":
        return _act(request, campaign, lifecycle.cancel, "Cancelled.")
    lines = ["Whatever has not left yet will never be sent. Unlike a pause, this cannot be undone."]
    words = {"question": f"Cancel “{campaign.name}”?", "lines": lines, "yes": "Cancel the campaign", "danger": True}
    return TemplateResponse(request, "notifier/campaigning/confirm.html", words)


@allow("POST", "start")
def resend(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    if again := Campaign.objects.filter(resend_of=campaign).first():
        return page_of(again)
    return _act(request, campaign, lifecycle.resend, "Sent again to those it failed for.")


@allow("GET", "export")
def export(request: HttpRequest, campaign: Campaign) -> StreamingHttpResponse:
    log(request, campaign, "Exported its results.")
    filename = f"{slugify(campaign.name)[:80] or 'campaign'}-results.csv"
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return StreamingHttpResponse(exporting.as_csv(campaign), content_type="text/csv; charset=utf-8", headers=headers)


def _act(request: HttpRequest, campaign: Campaign, action: Callable[[UUID], Campaign], done: str) -> HttpResponse:
    try:
        with transaction.atomic():
            result = action(campaign.pk)
            if (result.pk, result.status) != (campaign.pk, campaign.status):
                log(request, campaign, done)
    except Conflict as error:
        messages.error(request, str(error))
    except Invalid as error:
        reasons = " ".join(map(wording.sentence, error.problems))
        messages.error(request, f"It no longer fits its templates. {reasons}")
    else:
        return page_of(result)
    return page_of(campaign)
