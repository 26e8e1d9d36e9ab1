"""Applies a catalog file."""

import tomllib
from dataclasses import dataclass, field
from typing import Any

from apps.catalog import drafts
from apps.catalog.builtin import channel_caps, channel_defaults
from apps.catalog.models import Category, Layout, Template, TemplateName, changing_catalog
from apps.catalog.publishing import gathering, make_layout_live, publish, republish
from apps.catalog.spec import CatalogSpec, CategorySpec, TemplateSpec
from notifier.errors import Invalid, Problem
from notifier.validation import parse
from notifier.vocabulary import KINDS

_BY = "catalog import"


@dataclass
class Report:
    """Each entry is a path such as `templates.login_code`."""

    published: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """Edited by staff, and left as they have it, since the file has nothing newer."""


def _document(text: str) -> object:
    try:
        return tomllib.loads(text)
    except ValueError as error:  # Not only TOMLDecodeError: a huge number raises a plain one.
        raise Invalid(Problem("", f"This is not valid TOML: {error}.")) from None


def import_catalog(text: str, *, force: bool = False) -> Report:
    """Publish what the TOML `text` changes, all or nothing. Raises Invalid. What it does not mention is left alone."""
    try:
        catalog = parse(CatalogSpec, _document(text))
    except RecursionError:
        raise Invalid(Problem("", "The file is nested too deeply.")) from None
    job = _Import(force)
    problems: list[Problem] = []
    with changing_catalog():
        for key, category in catalog.categories.items():
            with gathering(problems, "categories", key):
                job.category(key, category)
        for key, layout in catalog.layouts.items():
            with gathering(problems, "layouts", key):
                job.layout(key, layout.data())
        # An event name may move between two templates of one file, whichever comes first.
        for key, template in catalog.templates.items():
            TemplateName.objects.filter(template__key=key).exclude(name__in=[key, *template.events]).delete()
        for key, template in catalog.templates.items():
            with gathering(problems, "templates", key):
                job.template(key, template.data())
        if problems:
            raise Invalid(*problems)
        if catalog.categories or catalog.layouts:
            others = Template.objects.exclude(key__in=catalog.templates).select_related("live")
            job.report.published += (f"templates.{key}" for key in republish(others, by=_BY))
    return job.report


class _Import:
    def __init__(self, force: bool) -> None:
        self.force, self.report = force, Report()

    def _takes_file(self, path: str, incoming: Any, imported: Any, live: Any, draft: Any) -> bool:
        """Whether the file's copy replaces the one here, published and draft alike."""
        if self.force or live == draft == imported or (incoming == draft and live in (imported, incoming)):
            return True
        if incoming in (imported, live):
            self.report.kept.append(path)
            return False
        raise Invalid(Problem("", "Staff have edited this. Export to see what they published; --force overwrites it."))

    def category(self, key: str, spec: CategorySpec) -> None:
        if key in KINDS and spec.kind != key:
            raise Invalid(Problem("kind", "A built-in category keeps its kind."))
        category = Category.objects.filter(key=key).first()
        before = category and (category.kind, category.editable)
        name = spec.name or key.replace("_", " ").capitalize()
        defaults = channel_defaults(spec.kind)
        defaults.update(spec.defaults.items())
        caps = channel_caps(spec.kind)
        caps.update(spec.caps.items())
        caps = {channel: cap for channel, cap in caps.items() if cap is not False}
        incoming = {"name": name, "defaults": defaults, "caps": caps}
        path = f"categories.{key}"
        own = category and category.editable
        if not category or (own != incoming and self._takes_file(path, incoming, category.imported, own, own)):
            category = Category(key=key, **incoming)
            category.edited(_BY)
        category.kind, category.imported = spec.kind, incoming
        category.save()
        if before != (category.kind, category.editable):
            self.report.published.append(path)

    def layout(self, key: str, source: dict[str, str]) -> None:
        layout = Layout.objects.filter(key=key).first() or Layout(key=key)
        path = f"layouts.{key}"
        if not layout.pk or self._takes_file(path, source, layout.imported, layout.live, layout.draft):
            drafts.set_source(layout, source, by=_BY)
            if layout.live != source:
                make_layout_live(layout, source)
                self.report.published.append(path)
        layout.imported = source
        layout.save()

    def template(self, key: str, spec: dict[str, Any]) -> None:
        template = Template.objects.filter(key=key).select_related("live").first() or Template(key=key)
        path, incoming = f"templates.{key}", spec["content"]
        live = template.live.spec if template.live else None
        if live and not self.force:
            _refuse_newly_required(spec["params"], live["params"])
        if not live or self._takes_file(path, incoming, template.imported, live["content"], template.content):
            drafts.set_content(template, incoming, by=_BY, default_locale=spec["default_locale"])
        else:
            spec = parse(TemplateSpec, {**spec, "content": live["content"]}).data()
        if publish(template, spec, by=_BY):
            self.report.published.append(path)
        template.imported = incoming
        template.save()


def _refuse_newly_required(params: dict[str, Any], live: dict[str, Any]) -> None:
    if added := [
        name for name, param in params.items() if param["required"] and not live.get(name, {}).get("required")
    ]:
        reason = "Callers that do not pass this yet would be refused. Set required = false, or use --force."
        raise Invalid(*(Problem(f"params.{name}", reason) for name in added))
