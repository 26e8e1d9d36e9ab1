"""When a draft is to be sent."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.http import QueryDict
from django.utils import timezone
from unfold import widgets

from apps.campaigns import timing
from apps.campaigns.plans import Plan, Repeat
from apps.console.campaigning import wording
from apps.console.campaigning.forms import parts
from apps.intake.requests import within_horizon
from apps.recipients import quiet
from apps.recipients.addresses import zones

_CLOCK = "%Y-%m-%dT%H:%M"
_WHENS = {
    "now": "As soon as it is started",
    "at": "At a time",
    "local": "At a local time, on each recipient’s own clock",
    "repeat": "Again and again",
}
_USES = {"now": (), "at": ("at", "zone"), "local": ("local",), "repeat": ("cron", "zone", "not_before")}


class ClockTime(forms.Field):
    """A date and time without a zone. Django's own field would give it the site's."""

    def __init__(self, label: str, help_text: str = "") -> None:
        widget = widgets.UnfoldAdminTextInputWidget({"type": "datetime-local"})
        super().__init__(label=label, help_text=help_text, required=False, widget=widget)

    def to_python(self, value: Any) -> datetime | None:
        if not value:
            return None
        try:
            clock = datetime.strptime(value, _CLOCK).replace(tzinfo=UTC)
        except ValueError:
            raise forms.ValidationError("Give a date and a time.") from None
        try:
            return within_horizon(clock).replace(tzinfo=None)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class When(parts.Part):
    when = parts.radio("Send", _WHENS)
    at = ClockTime("Date and time")
    local = ClockTime("Local date and time", "People for whom it has already passed get it at once.")
    cron = parts.text(
        "Schedule", max_length=200, help_text="As cron: minute, hour, day, month and weekday, such as 0 9 * * MON."
    )
    zone = parts.select("Time zone")
    not_before = ClockTime("Not before", "Optional.")
    places = {"local_time": "local", "repeat": "cron", "scheduled_for": "when"}

    def __init__(self, data: QueryDict | None, stored: dict[str, Any], plan: Plan | None) -> None:
        super().__init__(data, stored)
        repeat, start, local = (plan.repeat, plan.scheduled_for, plan.local_time) if plan else (None, None, None)
        self.start: datetime | None = None
        zone = quiet.zone((repeat and repeat.timezone) or "")
        names = sorted({*zones().values(), zone.key})
        self.fields["zone"].choices = [(name, name.replace("_", " ")) for name in names]  # type: ignore[attr-defined]
        self.initial = {
            "when": "repeat" if repeat else "local" if local else "at" if start else "now",
            "not_before" if repeat else "at": start and start.astimezone(zone).strftime(_CLOCK),
            "local": local and local.strftime(_CLOCK),
            "cron": repeat and repeat.cron,
            "zone": zone.key,
        }

    def clean_cron(self) -> str:
        try:
            return timing.checked_cron(cron) if (cron := self.cleaned_data["cron"]) else ""
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean(self) -> None:
        given = self.cleaned_data
        used = _USES.get(given.get("when", ""), ())
        self.ignore({*self.fields} - {"when", *used})
        self.require(*(name for name in used if name != "not_before"))
        for name in {"at", "not_before"}.intersection(used):
            if self.errors or not given[name]:
                return
            if self._untouched(name, "zone"):
                self.start = datetime.fromisoformat(self.stored["scheduled_for"])
            else:
                self.start = self._moment(name, ZoneInfo(given["zone"]))

    def share(self) -> dict[str, Any]:
        given = self.cleaned_data
        share: dict[str, Any] = {"scheduled_for": self.start, "local_time": None, "repeat": None}
        if given["when"] == "local":
            share["local_time"] = self.stored["local_time"] if self._untouched("local") else given["local"]
        elif given["when"] == "repeat":
            typed = {"cron": given["cron"], "timezone": given["zone"]}
            share["repeat"] = self.stored["repeat"] if self._untouched("cron", "zone") else typed
        return share

    def runs(self) -> list[str]:
        """How it repeats as it stands in the form, and its next runs."""
        if not self.is_valid() or self.cleaned_data["when"] != "repeat":
            return []
        return wording.repeats(Repeat(**self.share()["repeat"]), self.start)

    def _untouched(self, *names: str) -> bool:
        return all(self[name].data == self.initial.get(name) for name in names)

    def _moment(self, name: str, zone: ZoneInfo) -> datetime:
        first, second = (self.cleaned_data[name].replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        moment: datetime = self.cleaned_data[name].replace(tzinfo=zone)
        if first != second:
            fate = "comes twice" if first < second else "is skipped"
            self.add_error(name, f"The clocks change then in {zone.key}, so this time {fate}. Choose another.")
        elif name == "at" and moment <= timezone.now():
            self.add_error(name, f"This time has passed in {zone.key}.")
        return moment
