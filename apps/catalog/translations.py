"""Which translations are missing, and which were made from a text that has changed since."""

import hashlib
import json
from collections.abc import Collection, Iterable
from typing import Any, Literal

from django.db.models import Func, TextField

from apps.catalog.models import Template
from notifier.vocabulary import CHANNELS

Mark = Literal["missing", "untranslated", "outdated"]
_WORDS = ("subject", "title", "body", "html", "mjml", "url")
_COPIED = "copied"


def catalog_locales() -> set[str]:
    """Every locale that some template has."""
    keys = Func("content", function="jsonb_object_keys", output_field=TextField())
    return set(Template.objects.order_by().annotate(locale=keys).values_list("locale", flat=True).distinct())


def bases(template: Template, content: dict[str, Any], default: str, confirmed: Collection[str] = ()) -> dict[str, str]:
    """The template's `translated_from` once its draft is `content`. `confirmed` translations are still right."""
    found = {}
    for locale in content.keys() - {default}:
        for channel in content[locale]:
            name = f"{locale}/{channel}"
            own, source = _fingerprint(content, locale, channel), _fingerprint(content, default, channel)
            if name in confirmed:
                found[name] = source
            elif own == _fingerprint(template.content, locale, channel):
                found[name] = template.translated_from.get(name) or _fingerprint(template.content, default, channel)
            else:
                found[name] = _COPIED if own == source and _language(locale) != _language(default) else source
    return found


def marks(template: Template, expected: Iterable[str] = ()) -> dict[str, Mark]:
    """By `LOCALE/CHANNEL`, for the draft's own locales and the `expected` ones."""
    content, default = template.content, template.default_locale
    found: dict[str, Mark] = {}
    for channel in (channel for channel in CHANNELS if channel in content.get(default, ())):
        source = _fingerprint(content, default, channel)
        for locale in sorted({*content, *expected} - {default}):
            name = f"{locale}/{channel}"
            if channel in content.get(locale, ()):
                if (basis := template.translated_from.get(name, source)) != source:
                    found[name] = "untranslated" if basis == _COPIED else "outdated"
            elif not _inherits(content, locale, channel, default):
                found[name] = "missing"
    return found


def _inherits(content: dict[str, Any], locale: str, channel: str, default: str) -> bool:
    """Whether its readers get their own language all the same, as those of `pt-BR` do from `pt`."""
    wider = (other for other in content if locale.startswith(f"{other}-"))
    return _language(locale) == _language(default) or any(channel in content[other] for other in wider)


def _language(locale: str) -> str:
    return locale.partition("-")[0]


def _fingerprint(content: dict[str, Any], locale: str, channel: str) -> str:
    fields = content.get(locale, {}).get(channel, {})
    return hashlib.blake2b(json.dumps([fields.get(name) for name in _WORDS]).encode(), digest_size=8).hexdigest()
