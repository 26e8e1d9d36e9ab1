"""The page of a layout, and what it calls."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.response import TemplateResponse

from apps.catalog import checks, drafts, publishing
from apps.catalog.models import Layout, Template, changing_catalog
from apps.catalog.spec import Key, LayoutSpec
from apps.console.editing import previews, status
from apps.console.editing.exchange import CHANGE_LAYOUT, CHANGE_TEMPLATE, PUBLISH, allow, overtaken, read
from apps.console.editing.text import LayoutText, opened_layout
from apps.console.editing.wording import pointed
from apps.console.pages import log
from notifier.errors import Invalid, Problem
from notifier.validation import Input, parse

_VARIABLES = [
    ("content", "the message"),
    ("subject", ""),
    ("locale", ""),
    ("recipient.name", ""),
    ("preferences_url", ""),
    ("unsubscribe_url", "empty in transactional email"),
]


class Edit(Input):
    text: LayoutText
    base: LayoutText


class Preview(Input):
    text: LayoutText
    around: Key | None = None


@allow("GET")
def page(request: HttpRequest, layout: Layout) -> HttpResponse:
    may_change = request.user.has_perm(CHANGE_LAYOUT)
    context = {
        "setup": {"state": _state(layout), "problems": [], "mayChange": may_change},
        "may_change": may_change,
        "may_publish": may_change and request.user.has_perm(PUBLISH),
        "may_delete": not layout.live and request.user.has_perm("notifier_catalog.delete_layout"),
        "may_view_templates": _may_view_templates(request),
        "variables": _VARIABLES,
        "users": list(_users(layout).values("pk", "key")),
    }
    return TemplateResponse(request, "notifier/editing/layout.html", context)


@allow("POST")
def preview(request: HttpRequest, layout: Layout) -> HttpResponse:
    asked = read(request, Preview)
    around = _users(layout).filter(key=asked.around).first() if asked.around and _may_view_templates(request) else None
    return JsonResponse(previews.of_layout(layout.key, asked.text.stored(), around))


@allow("POST", CHANGE_LAYOUT)
def save(request: HttpRequest, layout: Layout) -> HttpResponse:
    edit = read(request, Edit)
    with changing_catalog():
        if conflict := _keep(request, layout, edit):
            return conflict
    try:
        checks.check_layout(parse(LayoutSpec, layout.draft).data())
    except Invalid as error:
        return _answer(layout, "Saved as a draft. It cannot be published yet.", "warning", *error.problems)
    return _answer(layout, "Saved as a draft. Nothing changes for recipients until it is published.", "success")


@allow("POST", CHANGE_LAYOUT, PUBLISH)
def publish(request: HttpRequest, layout: Layout) -> HttpResponse:
    edit = read(request, Edit)
    with changing_catalog():
        if conflict := _keep(request, layout, edit):
            return conflict
        try:
            keys = publishing.publish_layout(layout, by=request.user.get_username())
        except Invalid as error:
            layout.refresh_from_db()
            return _answer(layout, "Saved as a draft, but not published.", "error", *error.problems)
        said = f"Published {layout}" + (f", and with it {', '.join(keys)}." if keys else ".")
        log(request, layout, said)
    return _answer(layout, said, "success")


def _keep(request: HttpRequest, layout: Layout, edit: Edit) -> HttpResponse | None:
    """Save the draft, or answer that somebody else was first."""
    layout.refresh_from_db()
    base, mine, theirs = edit.base.stored(), edit.text.stored(), parse(LayoutText, opened_layout(layout.draft)).stored()
    if theirs not in (base, mine):
        return overtaken(*map(opened_layout, (base, mine, theirs)), who=layout.last_edit, state=_state(layout))
    if mine != theirs:
        drafts.set_source(layout, mine, by=request.user.get_username())
        layout.save()
        log(request, layout, "Saved a draft.")
    return None


def _answer(layout: Layout, message: str, level: str, *problems: Problem) -> JsonResponse:
    return JsonResponse({"state": _state(layout), "message": message, "level": level, "problems": pointed(problems)})


def _state(layout: Layout) -> dict[str, Any]:
    return {
        "text": opened_layout(layout.draft),
        "liveText": layout.live and opened_layout(layout.live),
        "status": status.of_layout(layout),
        "unpublished": layout.live != layout.draft,
    }


def _users(layout: Layout) -> QuerySet[Template]:
    return Template.objects.filter(live__snapshot__layouts__has_key=layout.key)


def _may_view_templates(request: HttpRequest) -> bool:
    return request.user.has_perm("notifier_catalog.view_template") or request.user.has_perm(CHANGE_TEMPLATE)
