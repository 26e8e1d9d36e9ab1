"""What the parts of the form have in common."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.http import QueryDict
from unfold import widgets

from notifier.errors import Problem


class Part(forms.Form):
    """Reads from `stored`, a draft's plan as plain data, and gives its own share of the new one."""

    places: dict[str, str] = {}
    """By path in a plan, the field that shows problems at or below it."""

    def __init__(self, data: QueryDict | None, stored: dict[str, Any], files: Any = None) -> None:
        super().__init__(None if data is None else data.copy(), files)
        self.stored = stored

    def ignore(self, names: Collection[str]) -> None:
        """Fields that are hidden cannot be at fault."""
        for name in names:
            self.errors.pop(name, None)

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self.errors and self.cleaned_data.get(name) in (None, ""):
                self.add_error(name, "This field is required.")

    def take(self, problem: Problem) -> bool:
        for path, name in self.places.items():
            if f"{problem.field}.".startswith(f"{path}."):
                self.add_error(name, problem.message)
                return True
        return False


def text(label: str, **options: Any) -> forms.CharField:
    return forms.CharField(label=label, **{"required": False, "widget": widgets.UnfoldAdminTextInputWidget, **options})


def number(label: str, **options: Any) -> forms.FloatField:
    widget = widgets.UnfoldAdminIntegerFieldWidget({"step": "any"})
    return forms.FloatField(label=label, widget=widget, **{"required": False, **options})


def select(label: str, choices: Any = (), **options: Any) -> forms.ChoiceField:
    widget = widgets.UnfoldAdminSelectWidget
    return forms.ChoiceField(label=label, choices=choices, widget=widget, **{"required": False, **options})


def radio(label: str, choices: dict[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=list(choices.items()), widget=widgets.UnfoldAdminRadioSelectWidget)


def ticks(label: str, choices: Any = (), **options: Any) -> forms.MultipleChoiceField:
    widget = widgets.UnfoldAdminCheckboxSelectMultipleWidget
    return forms.MultipleChoiceField(label=label, choices=choices, widget=widget, required=False, **options)


def written(value: Any) -> str:
    """A plain value as a person would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def as_posted(line: str) -> str:
    """What a one-line field gives back when nobody touches it: browsers drop line breaks, and Django strips."""
    return line.replace("\r", "").replace("\n", "").strip()
