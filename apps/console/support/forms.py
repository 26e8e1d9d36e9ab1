from datetime import date, datetime, time, timedelta

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import QueryDict
from django.utils import timezone

from apps.catalog.models import Category, Template, Version
from apps.console.outcomes import STATUSES
from apps.console.support.finding import REFUSED
from apps.history.filters import Filters
from apps.history.ids import first_id_at
from notifier.vocabulary import CHANNEL_NAMES

STATUS_NAMES = {**STATUSES, REFUSED: "Refused"}


def _day(label: str) -> forms.DateField:
    sensible = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(9000, 1, 1))]
    return forms.DateField(label=label, required=False, validators=sensible, widget=forms.DateInput({"type": "date"}))


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time.min, timezone.get_current_timezone())


class FilterForm(forms.Form):
    channel = forms.ChoiceField(required=False, choices=[("", "Any channel"), *CHANNEL_NAMES.items()])
    status = forms.ChoiceField(required=False, choices=[("", "Any status"), *STATUS_NAMES.items()])
    template = forms.ChoiceField(required=False)
    since = _day("From")
    until = _day("To")
    campaign = forms.UUIDField(required=False, widget=forms.HiddenInput)
    before = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def __init__(self, query: QueryDict) -> None:
        super().__init__(query)
        keys = Template.objects.values_list("key", "key")
        self.fields["template"].choices = [("", "Any template"), *keys]  # type: ignore[attr-defined]

    def filters(self) -> Filters:
        given, everything = self.cleaned_data, Filters()
        version_ids = Version.objects.filter(template__key=given["template"]).values_list("pk", flat=True)
        end = given["until"] and first_id_at(_midnight(given["until"] + timedelta(1)))
        return Filters(
            given["channel"],
            given["status"],
            given["template"],
            list(version_ids) if given["template"] else None,
            given["campaign"],
            first_id_at(_midnight(given["since"])) if given["since"] else everything.low,
            min(filter(None, (everything.high, end, given["before"]))),
        )


class NoteForm(forms.Form):
    note = forms.CharField(max_length=1000, error_messages={"required": "Write a note that says why."})


class ResendForm(NoteForm):
    resends = forms.IntegerField(min_value=0)


class OptOutForm(NoteForm):
    category = forms.ModelChoiceField(
        Category.objects.exclude(kind="transactional"), required=False, empty_label="All but transactional"
    )
    channel = forms.ChoiceField(required=False, choices=[("", "Every channel"), *CHANNEL_NAMES.items()])
