"""Turns drafts into versions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from apps.catalog import drafts
from apps.catalog.builtin import NO_LAYOUT
from apps.catalog.checks import check_layout, checked_snapshot
from apps.catalog.models import TRIAL, Category, Layout, Template, TemplateName, Version, changing_catalog
from apps.catalog.spec import LayoutSpec, TemplateSpec
from notifier.errors import Invalid, Problem, dotted
from notifier.validation import parse


@contextmanager
def gathering(problems: list[Problem], *path: str) -> Iterator[None]:
    """Add what the block refuses to `problems`, under `path`, and carry on."""
    try:
        yield
    except Invalid as error:
        problems += (Problem(dotted((*path, problem.field)), problem.message) for problem in error.problems)


def publish_draft(template: Template, *, by: str) -> bool:
    """Make the template's draft content live. False if it already is."""
    with changing_catalog():
        template.refresh_from_db()
        return publish(template, with_content(template, template.content), by=by)


def roll_back(template: Template, version: Version, *, by: str) -> bool:
    """Publish an earlier version's content under today's declarations. False if it is live already.

    Channels that were added since stay as they are, and so does a draft that has changes of its own.
    """
    with changing_catalog():
        template.refresh_from_db()
        assert template.live is not None
        content = {locale: dict(channels) for locale, channels in version.spec["content"].items()}
        had = {channel for channels in content.values() for channel in channels}
        for locale, channels in template.live.spec["content"].items():
            for channel in channels.keys() - had:
                content.setdefault(locale, {})[channel] = channels[channel]
        if not template.has_unpublished_changes:
            drafts.set_content(template, content, by=by)
            template.save()
        return publish(template, with_content(template, content), by=by)


def with_content(template: Template, content: dict[str, Any]) -> dict[str, Any]:
    """The live spec with content that staff wrote. Raises Invalid."""
    assert template.live is not None
    spec = parse(TemplateSpec, {**template.live.spec, "content": content}).data()
    locale = spec["default_locale"]
    if dropped := template.live.spec["content"][locale].keys() - spec["content"][locale].keys():
        reason = "Callers may be asking for this channel, so only a catalog import can remove it."
        raise Invalid(*(Problem(f"content.{locale}.{channel}", reason) for channel in sorted(dropped)))
    return spec


def trial_version(version: Version, *, by: str) -> Version:
    """A stored copy for test sends, which is never live.

    It has no digest, since a person's open digest would take on its text, and no cooldown or fallback to hold it back.
    """
    spec = {name: value for name, value in version.spec.items() if name not in ("digest", "cooldown", "fallback")}
    same = {"template_id": version.template_id, "number": TRIAL, "snapshot": {**version.snapshot, "spec": spec}}
    return Version.objects.filter(**same).first() or Version.objects.create(**same, published_by=by)


def live_layouts() -> dict[str, Any]:
    return dict(Layout.objects.filter(live__isnull=False).values_list("key", "live"))


def publish_layout(layout: Layout, *, by: str) -> list[str]:
    """Make the layout's draft live, and name the templates that were republished with it."""
    with changing_catalog():
        make_layout_live(layout, parse(LayoutSpec, layout.draft).data())
        return republish(Template.objects.all(), by=by)


def make_layout_live(layout: Layout, source: dict[str, str]) -> None:
    if layout.key == NO_LAYOUT:
        raise Invalid(Problem("", f"“{NO_LAYOUT}” is how an email asks for no layout; choose another key."))
    check_layout(source)
    layout.live = source
    layout.save()


def republish(templates: Iterable[Template], *, by: str) -> list[str]:
    """Give a new version to those whose layout or kind has changed. Their drafts stay drafts."""
    problems: list[Problem] = []
    keys = []
    for template in templates:
        with gathering(problems, "templates", template.key):
            if template.live and publish(template, template.live.spec, by=by):
                keys.append(template.key)
    if problems:
        raise Invalid(*problems)
    return keys


def publish(template: Template, spec: dict[str, Any], *, by: str) -> bool:
    """Make `spec` live unless it already is. Call it inside `changing_catalog`."""
    category = Category.objects.filter(key=spec["category"]).first()
    if category is None:
        raise Invalid(Problem("category", f"No category is named “{spec['category']}”."))
    layouts, live = live_layouts(), template.live
    if (
        live
        and (live.spec, live.snapshot["kind"]) == (spec, category.kind)
        and all(layouts.get(key) == source for key, source in live.snapshot["layouts"].items())
    ):
        return False
    snapshot = checked_snapshot(template.key, spec, category.kind, layouts)
    names = _names(template, spec)
    if taken := TemplateName.objects.filter(name__in=names).exclude(template__key=template.key).first():
        field = "" if taken.name == template.key else "events"
        raise Invalid(Problem(field, f"The name “{taken}” already belongs to the template {taken.template}."))
    add_version(template, snapshot, by=by)
    return True


def add_version(template: Template, snapshot: dict[str, Any], *, by: str) -> None:
    """Make a checked snapshot live."""
    spec = snapshot["spec"]
    template.category_id, template.priority = spec["category"], spec["priority"]
    if template.pk is None:
        template.save()
    number = template.published.count() + 1
    template.live = Version.objects.create(template=template, number=number, snapshot=snapshot, published_by=by)
    template.save(update_fields=["category", "priority", "live"])
    template.names.all().delete()
    TemplateName.objects.bulk_create(TemplateName(name=name, template=template) for name in _names(template, spec))


def _names(template: Template, spec: dict[str, Any]) -> set[str]:
    return {template.key, *spec["events"]}
