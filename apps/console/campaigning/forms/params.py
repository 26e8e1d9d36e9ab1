"""A field for each param that the chosen templates declare, of the kind that its example is."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import quote

from django import forms
from django.http import QueryDict
from django.utils.html import format_html
from django.utils.text import Truncator
from unfold import widgets

from apps.catalog.definition import Definition
from apps.catalog.models import Version
from apps.console.campaigning.forms import parts

Path = tuple[str, ...]

_NO_FIELD = "This is a list of records or of lists, which cannot be typed here."
_NEEDS_API = f"{_NO_FIELD} The template requires it, so an engineer must create this draft through the API."


class Leaf(NamedTuple):
    path: Path
    kind: str
    before: Any


class Params(parts.Part):
    """An object has a field for each of its values, and a list has a line for each."""

    def __init__(self, data: QueryDict | None, stored: dict[str, Any], templates: Sequence[Definition]) -> None:
        super().__init__(data, stored)
        self.before: dict[str, Any] = stored.get("template_params") or {}
        self.leaves: dict[str, Leaf] = {}
        self.places = {}
        required = {name for template in templates for name in template.required_params}
        examples = _examples(templates)
        for name in sorted(examples, key=lambda name: (name not in required, name)):
            self._add((name,), examples[name], self.before.get(name), required=name in required)

    def _add(self, path: Path, example: Any, before: Any, *, required: bool) -> None:
        kind = _kind(example)
        if before is not None and not (kind == _kind(before) or (kind, _kind(before)) in _HOLDS):
            kind, example = _kind(before), before
        if kind == "object":
            for key, inner in ((before or {}) | example).items():
                self._add((*path, key), inner, (before or {}).get(key), required=False)
            return
        name = "param." + ".".join(quote(key, safe="").replace(".", "%2E") for key in path)
        self.leaves[name] = Leaf(path, kind, before)
        self.places.setdefault(f"template_params.{path[0]}", name)
        field = self.fields[name] = _field(kind, example)
        field.label, field.initial = " › ".join(path), _shown(before)
        if kind == "fixed":
            field.initial = "Not set" if before is None else "Set through the API, and kept as it is"
            field.help_text = _NEEDS_API if required and before is None else _NO_FIELD
        else:
            field.required = required and (before is None or bool(field.initial))
            if self.is_bound and name not in self.data:  # Its template has only now been chosen.
                self.data[name] = field.initial  # type: ignore[index]

    def clean(self) -> None:
        for name, leaf in self.leaves.items():
            if leaf.kind == "fixed" and self.fields[name].help_text == _NEEDS_API:
                self.add_error(name, "This param is required.")

    def share(self) -> dict[str, Any]:
        params = self.before
        for name, leaf in self.leaves.items():
            if leaf.kind != "fixed" and _lines(self[name].data or "") != _lines(_shown(leaf.before)):
                params = _with(params, leaf.path, self.cleaned_data[name])
        return {"template_params": params}


class Number(forms.Field):
    def to_python(self, value: Any) -> int | float | None:
        return _number(value.strip()) if value and value.strip() else None


class Lines(forms.CharField):
    def __init__(self, *, numbers: bool, **options: Any) -> None:
        super().__init__(**options)
        self.numbers = numbers

    def clean(self, value: Any) -> list[Any]:
        lines = [line.strip() for line in _lines(super().clean(value)) if line.strip()]
        return [_number(line) if self.numbers else line for line in lines]


class Paragraphs(forms.CharField):
    def clean(self, value: Any) -> str:
        return "\n".join(_lines(super().clean(value)))


_HOLDS = {("text", "date"), ("paragraphs", "text"), ("paragraphs", "date"), ("numbers", "empty"), ("lines", "empty")}
"""A field of the first kind can show a value of the second."""


def _examples(templates: Sequence[Definition]) -> dict[str, Any]:
    """Variants share their params."""
    found = Version.objects.filter(pk__in=[template.version_id for template in templates]).order_by("pk")
    declared = found.values_list("snapshot__spec__params", flat=True)
    return {name: param["example"] for params in declared for name, param in params.items()}


def _kind(value: Any) -> str:
    match value:
        case bool():
            return "truth"
        case int() | float():
            return "number"
        case str() if re.search("[\r\n]", value):
            return "paragraphs"
        case str():
            with suppress(ValueError):
                if date.fromisoformat(value).isoformat() == value:
                    return "date"
            return "text"
        case dict() if value:
            return "object"
        case []:
            return "empty"
        case list() if all(_kind(item) == "number" for item in value):
            return "numbers"
        case list() if all(_kind(item) in ("number", "text", "date") for item in value):
            return "lines"
    return "text" if value is None else "fixed"


def _field(kind: str, example: Any) -> forms.Field:
    sample = Truncator(", ".join(_lines(_shown(example)))).chars(100)
    hint = format_html("For example: {}", sample) if sample else ""
    area = widgets.UnfoldAdminTextareaWidget({"rows": 3})
    match kind:
        case "truth":
            choices = [("", "Not set"), ("true", "Yes"), ("false", "No")]
            widget = widgets.UnfoldAdminSelectWidget
            return forms.TypedChoiceField(choices=choices, coerce="true".__eq__, empty_value=None, widget=widget)
        case "number":
            return Number(widget=widgets.UnfoldAdminIntegerFieldWidget({"step": "any"}), help_text=hint)
        case "date":
            return forms.DateField(
                input_formats=["%Y-%m-%d"], widget=widgets.UnfoldAdminTextInputWidget({"type": "date"})
            )
        case "paragraphs":
            return Paragraphs(widget=area, help_text=hint)
        case "numbers" | "lines" | "empty":
            return Lines(numbers=kind == "numbers", widget=area, help_text=format_html("One on each line. {}", hint))
    return parts.text("", help_text=hint, disabled=kind == "fixed")


def _shown(value: Any) -> str:
    if value is None or _kind(value) == "fixed":
        return ""
    return "\n".join(map(parts.written, value)) if isinstance(value, list) else parts.written(value)


def _lines(text: str) -> list[str]:
    return re.split("\r\n|\r|\n", text.strip())


def _number(text: str) -> int | float:
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise forms.ValidationError("Enter a number, such as 12 or 12.5.")


def _with(values: dict[str, Any], path: Path, value: Any) -> dict[str, Any]:
    """A copy with this value, or without the key if it is empty."""
    key, *rest = path
    if rest:
        value = _with(values.get(key) or {}, tuple(rest), value)
    if value in (None, "", [], {}):
        return {name: kept for name, kept in values.items() if name != key}
    return values | {key: value}
