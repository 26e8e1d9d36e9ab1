"""The page of a template, and what it calls."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from pydantic import Field

from apps.catalog import checks, drafts, publishing, spec, translations
from apps.catalog.definition import Definition
from apps.catalog.models import Template, Version, changing_catalog
from apps.console.editing import diffs, previews, rehearsal, status, trials
from apps.console.editing.exchange import CHANGE_TEMPLATE, PUBLISH, allow, overtaken, read
from apps.console.editing.text import Content, opened, reopened, stored
from apps.console.editing.wording import FORMAT_NAMES, pointed
from apps.console.pages import log
from notifier.errors import Invalid, Problem
from notifier.validation import Input, Name, Text
from notifier.vocabulary import CHANNEL_NAMES, Channel


class Edit(Input):
    text: Content
    base: Content
    """The draft as this person last saw it."""
    live: int = Field(0, ge=0, lt=2**31)
    """The number of the version that was live then."""
    confirmed: list[Name] = Field([], max_length=800)


class Tab(Input):
    text: Content
    locale: spec.Locale
    channel: Channel
    sample: int = Field(0, ge=0)
    to: Annotated[Text, Field(max_length=320)] = ""

    def version(self, template: Template) -> Version:
        return previews.one_message(template, stored(self.text), self.locale, self.channel)


@allow("GET")
def page(request: HttpRequest, template: Template) -> HttpResponse:
    live = _live(template)
    definition = Definition.of(0, 0, 0, live.snapshot)
    may_change = request.user.has_perm(CHANGE_TEMPLATE)
    setup = {
        "state": _state(template),
        "problems": pointed(_problems(template)),
        "mayChange": may_change,
        "defaultLocale": template.default_locale,
        "localePattern": spec.LOCALE_PATTERN,
        "localeRule": spec.LOCALE_RULE,
        "channels": CHANNEL_NAMES,
        "declaredChannels": definition.channels if live.spec.get("channels") or definition.fallback else None,
        "formats": FORMAT_NAMES,
        "layouts": sorted(publishing.live_layouts()),
        "testTo": trials.remembered(request.user),
    }
    context = {
        "setup": setup,
        "may_change": may_change,
        "may_publish": request.user.has_perm(PUBLISH),
        "variables": list(_variables(live)),
        "samples": [sample.name for sample in checks.examples(live.snapshot)],
    }
    return TemplateResponse(request, "notifier/editing/template.html", context)


@allow("POST")
def preview(request: HttpRequest, template: Template) -> HttpResponse:
    tab = read(request, Tab)
    return JsonResponse(previews.of_message(tab.version(template), tab.locale, tab.channel, tab.sample))


@allow("POST", CHANGE_TEMPLATE)
def save(request: HttpRequest, template: Template) -> HttpResponse:
    edit = read(request, Edit)
    with changing_catalog():
        if conflict := _keep(request, template, edit):
            return conflict
    problems = _problems(template)
    said = "It cannot be published yet." if problems else "Nothing changes for recipients until it is published."
    return _answer(template, f"Saved as a draft. {said}", "warning" if problems else "success", problems)


@allow("POST", PUBLISH)
def publish(request: HttpRequest, template: Template) -> HttpResponse:
    edit = read(request, Edit)
    with changing_catalog():
        if conflict := _keep(request, template, edit) or _published_meanwhile(template, edit):
            return conflict
        try:
            rehearsed = rehearsal.published(
                template, partial(publishing.publish_draft, template, by=request.user.get_username())
            )
        except Invalid as error:
            template.refresh_from_db()
            log(request, template, "Tried to publish, and was refused.")
            return _answer(template, "Saved as a draft, but not published.", "error", list(error.problems))
        if rehearsed is None:
            return _answer(template, "Nothing has changed, so there is nothing to publish.", "success", [])
        log(request, template, f"Published version {_live(template).number}.")
    said = f"{template.live} of {template} is now live. {rehearsed.sentence}"
    return _answer(template, said, "warning" if rehearsed.old_faults else "success", rehearsed.old_faults)


@allow("POST", CHANGE_TEMPLATE)
def test(request: HttpRequest, template: Template) -> HttpResponse:
    tab = read(request, Tab)
    version = tab.version(template)
    if problems := list(checks.example_problems(version.snapshot)):
        raise Invalid(*problems)
    params = checks.examples(version.snapshot)[0].params
    try:
        trials.send(version, params, by=request.user, channel=tab.channel, to=tab.to, locale=tab.locale)
    except trials.TooManyTests as error:
        return JsonResponse({"problems": pointed(error.problems)}, status=429)
    return JsonResponse({"testTo": trials.remembered(request.user)})


@allow("GET", CHANGE_TEMPLATE)
def test_outcome(request: HttpRequest, template: Template) -> HttpResponse:
    sentence, final = trials.outcome(request.user)
    return JsonResponse({"message": sentence, "final": final})


def _keep(request: HttpRequest, template: Template, edit: Edit) -> HttpResponse | None:
    """Save the draft, or answer that somebody else was first."""
    template.refresh_from_db()
    base, mine, theirs = stored(edit.base), stored(edit.text), reopened(template.content)
    if theirs not in (base, mine):
        return overtaken(*map(opened, (base, mine, theirs)), who=template.last_edit, state=_state(template))
    if mine != theirs or edit.confirmed:
        if not request.user.has_perm(CHANGE_TEMPLATE):
            raise PermissionDenied
        drafts.set_content(template, mine, by=request.user.get_username(), confirmed=edit.confirmed)
        template.save()
        log(request, template, "Saved a draft.")
    return None


def _published_meanwhile(template: Template, edit: Edit) -> HttpResponse | None:
    """A rollback leaves a draft with changes alone, and publishing that would undo it unawares."""
    live, seen = _live(template), template.published.filter(number=edit.live).first()
    if seen is None or live.spec["content"] in (seen.spec["content"], template.content):
        return None
    context = {"version": live, "changes": diffs.content_changes(seen.spec["content"], live.spec["content"])}
    notice = render_to_string("notifier/editing/overtaken.html", context)
    return JsonResponse(
        {"state": _state(template), "merged": opened(template.content), "overtaken": notice}, status=409
    )


def _problems(template: Template) -> list[Problem]:
    """What the examples show to be wrong with the draft."""
    if template.has_unpublished_changes:
        try:
            declared = publishing.with_content(template, template.content)
            checks.checked_snapshot(template.key, declared, template.category.kind, publishing.live_layouts())
        except Invalid as error:
            return list(error.problems)
    return []


def _answer(template: Template, message: str, level: str, problems: list[Problem]) -> JsonResponse:
    return JsonResponse({"state": _state(template), "message": message, "level": level, "problems": pointed(problems)})


def _state(template: Template) -> dict[str, Any]:
    live = _live(template)
    return {
        "text": opened(template.content),
        "liveText": opened(live.spec["content"]),
        "live": live.number,
        "status": status.of_template(template),
        "unpublished": template.has_unpublished_changes,
        "marks": translations.marks(template, translations.catalog_locales()),
    }


def _live(template: Template) -> Version:
    assert template.live is not None
    return template.live


def _variables(live: Version) -> Iterator[tuple[str, str]]:
    for name, param in sorted(live.spec["params"].items()):
        notes = ["" if param["required"] else "optional", "secret" if param["secret"] else ""]
        yield name, ", ".join(filter(None, [_described(param["example"]), *notes]))
    if "digest" in live.spec:
        yield from (("digest.count", "how many events"), ("digest.items", "a list of their params"))
    yield from (("recipient.name", ""), ("recipient.id", ""), ("recipient.attributes.NAME", ""))
    yield "preferences_url", ""
    if live.snapshot["kind"] != "transactional":
        yield "unsubscribe_url", ""


def _described(example: Any) -> str:
    if isinstance(example, dict):
        return f"has {', '.join(example)}"[:120]
    if isinstance(example, list):
        return f"a list; each {_described(example[0])}" if example and isinstance(example[0], dict) else "a list"
    return str(example).lower() if isinstance(example, bool) else str(example)[:40]
