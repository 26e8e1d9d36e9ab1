"""Writing and deleting drafts."""

from django.contrib import messages
from django.contrib.admin.models import ADDITION, CHANGE, DELETION
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from apps.campaigns.models import Campaign
from apps.console.campaigning.access import allow, may, page_of
from apps.console.campaigning.forms.draft import DraftForm
from apps.console.pages import log

_LIST = "admin:notifier_campaigns_campaign_changelist"


@allow("GET POST", "add")
def add(request: HttpRequest, campaign: None) -> HttpResponse:
    return _form(request, None)


@allow("GET POST", "change")
def edit(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    if campaign.status != Campaign.Status.DRAFT:
        messages.error(request, "Only a draft can be changed.")
        return page_of(campaign)
    return _form(request, campaign)


@allow("GET POST", "delete")
@transaction.atomic
def delete(request: HttpRequest, campaign: Campaign) -> HttpResponse:
    draft = Campaign.objects.filter(pk=campaign.pk, status=Campaign.Status.DRAFT)
    if not draft.select_for_update().exists():
        messages.error(request, "Only a draft can be deleted.")
        return page_of(campaign)
    if request.method == "GET":
        words = {"question": "Delete this draft?", "lines": ["Nothing has been sent. This cannot be undone."]}
        return TemplateResponse(request, "notifier/campaigning/confirm.html", words | {"yes": "Delete", "danger": True})
    log(request, campaign, "Deleted the draft.", DELETION)
    draft.delete()
    messages.success(request, "The draft was deleted.")
    return redirect(_LIST)


def _form(request: HttpRequest, campaign: Campaign | None) -> HttpResponse:
    posted = request.method == "POST"
    form = DraftForm(campaign, request.POST, request.FILES) if posted else DraftForm(campaign)
    if posted and (piece := request.POST.get("refresh")) in ("params", "runs"):
        return TemplateResponse(request, f"notifier/campaigning/{piece}.html", {"form": form, "refreshed": True})
    with transaction.atomic():
        if posted and (saved := form.save()):
            log(request, saved, "Edited the draft." if campaign else "Wrote a draft.", CHANGE if campaign else ADDITION)
            messages.success(request, "The draft was saved. Nothing is sent until it is started.")
            return page_of(saved) if may(request, "view") else redirect("admin:index")
    context = {"form": form, "refused": posted, "title": "Edit draft" if campaign else "New campaign"}
    return TemplateResponse(request, "notifier/campaigning/form.html", context)
