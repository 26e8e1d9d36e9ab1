"""An audience's attribute filters, as rows of an attribute, a comparison and a value."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from django import forms
from django.http import QueryDict

from apps.console.campaigning.forms import parts

COMPARISONS = {
    "is": "is",
    "any": "is any of",
    "not": "is not",
    "none": "is none of",
    "gt": "is above",
    "gte": "is at least",
    "lt": "is below",
    "lte": "is at most",
    "set": "is set",
    "unset": "is not set",
}
_OPERATORS = {"any": "is", "none": "not", "set": "exists", "unset": "exists"}
_MOST_ROWS = 1000

Row = tuple[str, str, str]
Test = tuple[str, str, Any]
"""An attribute, an operator and its value."""


class ConditionRow(forms.Form):
    attribute = parts.text("Attribute", max_length=255)
    comparison = parts.select("Comparison", COMPARISONS, initial="is")
    value = parts.text("Value")

    def __init__(self, *args: Any, known: dict[Row, Test], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.known = known
        self.test: Test | None = None

    def clean(self) -> None:
        if self.errors:
            return
        name, comparison, text = row = tuple(self.cleaned_data[field] for field in self.fields)
        operator = _OPERATORS.get(comparison, comparison)
        if row in self.known:
            self.test = self.known[row]
        elif not name:
            if text:
                self.add_error("attribute", "Name the attribute.")
        elif operator == "exists":
            self.test = name, operator, comparison == "set"
        elif not text:
            self.add_error("value", "Give a value.")
        elif comparison in ("any", "none"):
            self.test = name, operator, _split(text)
        else:
            self.test = name, operator or "is", text


class Conditions(forms.BaseFormSet):  # type: ignore[type-arg]
    """A row that was removed, or is empty, counts for nothing."""

    def clean(self) -> None:
        tests: dict[str, dict[str, Any]] = {}
        for name, operator, value in (row.test for row in self if row.test):
            own = tests.setdefault(name, {})
            if own and "is" in (operator, *own):
                raise forms.ValidationError(
                    f"“{name}” has “is” or “is any of” beside another filter. List all its values in one “is any of”."
                )
            if operator in own:
                raise forms.ValidationError(f"“{name}” has two filters of the same kind. Make them one.")
            own[operator] = value
        self.attributes = {name: own.get("is", own) for name, own in tests.items()}


def conditions(data: QueryDict | None, attributes: dict[str, Any]) -> Conditions:
    known = {_row(*test): test for test in _tests(attributes)}
    initial = [dict(zip(ConditionRow.base_fields, row, strict=True)) for row in known] if data is None else None
    kind = forms.formset_factory(ConditionRow, Conditions, extra=0, max_num=_MOST_ROWS, absolute_max=_MOST_ROWS)
    rows = kind(data, prefix="filter", initial=initial, form_kwargs={"known": known})
    assert isinstance(rows, Conditions)
    return rows


def _tests(attributes: dict[str, Any]) -> Iterator[Test]:
    for name, condition in attributes.items():
        for operator, value in (condition if isinstance(condition, dict) else {"is": condition}).items():
            yield name, operator, value


def _row(name: str, operator: str, value: Any) -> Row:
    if operator == "exists":
        comparison, text = "set" if value else "unset", ""
    elif isinstance(value, list):
        comparison, text = "any" if operator == "is" else "none", _joined(value)
    else:
        comparison, text = operator, parts.written(value)
    return parts.as_posted(name), comparison, parts.as_posted(text)


def _joined(values: list[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(parts.written, values))
    return line.getvalue()


def _split(text: str) -> list[str]:
    try:
        [cells] = csv.reader([text], skipinitialspace=True, strict=True)
    except csv.Error:
        raise forms.ValidationError(
            {"value": 'Put commas between the values, as in: PT, BR, "Korea, South".'}
        ) from None
    return [cell.strip() for cell in cells if cell.strip()]
