"""Renders unsaved text as its reader would see it."""

from typing import Any

from django.template.loader import render_to_string

from apps.catalog import checks, sms
from apps.catalog.definition import Definition
from apps.catalog.models import Template, Version
from apps.catalog.publishing import live_layouts
from apps.catalog.rendered import Content, Email, Sms
from apps.catalog.rendering import RenderError
from apps.catalog.spec import LayoutSpec, TemplateSpec, layout_key
from apps.console.editing.wording import pointed
from notifier.errors import Invalid, Problem
from notifier.validation import parse

_SPECIMEN = {
    "category": "marketing",
    "content": {
        "en": {
            "email": {
                "subject": "A sample message",
                "body": "# A heading\n\nHi {{ recipient.name }},\n\nThis stands in for a template's **text**, with "
                "[a link](https://example.com) and a list:\n\n- One\n- Two",
                "layout": "tried",
            }
        }
    },
}


def one_message(template: Template, content: dict[str, Any], locale: str, channel: str) -> Version:
    """An unsaved version with only this message, so that faults in others do not matter. Raises Invalid."""
    assert template.live is not None
    if not (fields := content.get(locale, {}).get(channel)):
        raise Invalid(Problem(f"content.{locale}.{channel}.body", "Write the message first."))
    declared = {name: value for name, value in template.live.spec.items() if name not in ("channels", "fallback")}
    spec = parse(TemplateSpec, {**declared, "default_locale": locale, "content": {locale: {channel: fields}}}).data()
    snapshot = checks.untried_snapshot(template.key, spec, template.live.snapshot["kind"], live_layouts())
    return Version(template=template, snapshot=snapshot)


def of_message(version: Version, locale: str, channel: str, sample: int = 0) -> dict[str, Any]:
    """Other samples' faults are reported too. Raises Invalid if the one that was asked for fails."""
    samples = checks.examples(version.snapshot)
    chosen = samples[min(sample, len(samples) - 1)]
    try:
        content = chosen.render(Definition.of(0, 0, 0, version.snapshot), locale, channel)
    except RenderError as error:
        raise Invalid(Problem(error.field, error.reason + chosen.when)) from None
    return {**_shown(content, channel), "problems": pointed(checks.example_problems(version.snapshot))}


def of_layout(key: str, source: dict[str, str], around: Template | None) -> dict[str, Any]:
    """Around a template's live email, or a specimen."""
    checks.check_layout(parse(LayoutSpec, source).data())
    spec, kind = parse(TemplateSpec, _SPECIMEN).data(), "marketing"
    if around and around.live:
        emails = {locale: own["email"] for locale, own in around.live.spec["content"].items() if "email" in own}
        for locale in sorted(emails, key=lambda locale: locale != around.default_locale):
            if layout_key(emails[locale]) == key:
                content = {locale: {"email": {**emails[locale], "layout": "tried"}}}
                spec = {**around.live.spec, "default_locale": locale, "content": content}
                kind = around.live.snapshot["kind"]
                break
    snapshot = checks.untried_snapshot("", spec, kind, {"tried": source})
    return of_message(Version(snapshot=snapshot), spec["default_locale"], "email")


def _shown(content: Content, channel: str) -> dict[str, Any]:
    """`html` and `text` are for a sandboxed frame."""
    if isinstance(content, Email):
        html = str(content.html)
        sender = f"{content.sender.name} <{content.sender.address}>".strip() if content.sender else ""
        facts = [("Subject", content.subject), ("From", sender)]
        shown = {"html": html, "text": _screen("text", content)}
    elif isinstance(content, Sms):
        size = sms.measure(content.body)
        facts = [("Encoding", size.encoding), ("Parts", str(size.parts)), ("Characters", str(len(content.body)))]
        facts.append(("Not in GSM-7", " ".join(map(_visible, sms.outside_gsm(content.body)[:12]))))
        shown = {"html": _screen("sms", content)}
    else:
        facts = [("Opens", content.url), *((f"Data: {key}", value) for key, value in content.data.items())]
        shown = {"html": _screen(channel, content)}
    return {**shown, "facts": [(name, value[:2000]) for name, value in facts if value]}


def _screen(kind: str, content: Content) -> str:
    return render_to_string("notifier/editing/screen.html", {"kind": kind, "content": content})


def _visible(character: str) -> str:
    return character if character.isprintable() else f"U+{ord(character):04X}"
