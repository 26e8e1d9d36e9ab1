"""Comparing a template's versions, and going back to one."""

from functools import partial

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from apps.catalog import publishing
from apps.catalog.models import Template, Version, changing_catalog
from apps.console.editing import diffs, rehearsal, status
from apps.console.editing.exchange import PUBLISH, allow
from apps.console.editing.wording import sentence
from apps.console.pages import log
from notifier.errors import Invalid

DRAFT = "draft"
PER_PAGE = 25


@allow("GET")
def versions(request: HttpRequest, template: Template) -> HttpResponse:
    """Compares the draft with what is live or, if they are the same, that with the version before."""
    assert template.live is not None
    live = template.live.number
    usual = (str(live), DRAFT) if template.has_unpublished_changes or live == 1 else (str(live - 1), str(live))
    chosen = request.GET.get("from", usual[0]), request.GET.get("to", usual[1])
    old, new = (None if name == DRAFT else _version(template, name) for name in chosen)
    contents = (version.spec["content"] if version else template.content for version in (old, new))
    numbers = template.published.values_list("number", flat=True)
    context = {
        "page": Paginator(template.published.defer("snapshot"), PER_PAGE).get_page(request.GET.get("page")),
        "choices": [(DRAFT, "The draft"), *((str(number), f"Version {number}") for number in numbers)],
        "old": chosen[0],
        "new": chosen[1],
        "old_name": old or "The draft",
        "new_name": new or "The draft",
        "changes": diffs.content_changes(*contents),
        "declared": diffs.declared_changes((old or template.live).snapshot, (new or template.live).snapshot),
        "status": status.of_template(template),
        "may_publish": request.user.has_perm(PUBLISH),
    }
    return TemplateResponse(request, "notifier/editing/versions.html", context)


@allow("POST", PUBLISH)
def roll_back(request: HttpRequest, template: Template) -> HttpResponse:
    version = _version(template, request.POST.get("number", ""))
    with changing_catalog():
        template.refresh_from_db()
        live = template.live
        assert live is not None
        if request.POST.get("live") == str(live.number):
            _roll_back(request, template, version)
        else:
            messages.error(request, f"Not rolled back: {live.published_by} has just published version {live.number}.")
    return redirect("admin:notifier_catalog_template_versions", template.pk)


def _roll_back(request: HttpRequest, template: Template, version: Version) -> None:
    draft_stays = template.has_unpublished_changes
    try:
        rehearsed = rehearsal.published(
            template, partial(publishing.roll_back, template, version, by=request.user.get_username())
        )
    except Invalid as error:
        messages.error(request, f"Not rolled back: the content of version {version.number} does not work today.")
        for problem in error.problems[:10]:
            messages.error(request, sentence(problem))
        return
    if rehearsed is None:
        messages.info(request, f"Nothing changed: rolling back to version {version.number} gives what is live already.")
        return
    assert template.live is not None
    log(request, template, f"Rolled back to version {version.number}, as version {template.live.number}.")
    messages.success(request, f"{template.live} is now live, with the content of version {version.number}.")
    if template.live.spec["content"] != version.spec["content"]:
        messages.info(request, "Channels that were added since then stay, as callers may be asking for them.")
    if draft_stays:
        messages.info(request, "The draft had unpublished changes, so it was left as it is.")


def _version(template: Template, number: str) -> Version:
    found = template.published.filter(number=int(number)).first() if number.isdecimal() and len(number) < 10 else None
    if found is None:
        raise Http404("This template has no such version.")
    return found
