"""Changes to drafts. Make them inside `changing_catalog`, and save the row afterwards."""

from collections.abc import Collection
from typing import Any

from apps.catalog import translations
from apps.catalog.models import Layout, Template


def set_content(
    template: Template, content: dict[str, Any], *, by: str, default_locale: str = "", confirmed: Collection[str] = ()
) -> None:
    default = default_locale or template.default_locale
    template.translated_from = translations.bases(template, content, default, confirmed)
    if content != template.content:
        template.content = content
        template.edited(by)


def set_source(layout: Layout, source: dict[str, str], *, by: str) -> None:
    if source != layout.draft:
        ((layout.format, layout.source),) = source.items()
        layout.edited(by)
