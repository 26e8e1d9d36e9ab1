"""The admin's forms for categories and new layouts."""

from typing import Any

import orjson
from django import forms
from django.core.validators import RegexValidator
from unfold import widgets

from apps.catalog import spec
from apps.catalog.builtin import DEFAULT_LAYOUT, NO_LAYOUT, channel_caps, channel_defaults
from apps.catalog.merging import Difference, differences, merged
from apps.catalog.models import Category, Layout
from notifier.vocabulary import CHANNEL_NAMES, CHANNELS

CAP_FIELDS = {channel: f"{channel}_cap" for channel in CHANNELS}
_BLANK_MJML = """<mjml>
  <mj-body>
    <mj-section>
      <mj-column>
        <mj-text>{{ content }}</mj-text>
      </mj-column>
    </mj-section>
  </mj-body>
</mjml>"""


class _KeyedForm(forms.ModelForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if key := self.fields.get("key"):
            key.widget = widgets.UnfoldAdminTextInputWidget()
            key.validators.append(RegexValidator(rf"\A{spec.KEY_PATTERN}\Z", spec.KEY_RULE))


class NewLayoutForm(_KeyedForm):
    class Meta:
        model = Layout
        fields = ("key", "format")
        help_texts = {
            "key": "The name by which templates choose it. It cannot be changed.",
            "format": "An HTML layout starts as a copy of the default one.",
        }

    def clean_key(self) -> str:
        if (key := str(self.cleaned_data["key"])) == NO_LAYOUT:
            raise forms.ValidationError(f"“{NO_LAYOUT}” is how an email asks for no layout; choose another key.")
        return key

    def save(self, commit: bool = True) -> Any:
        default = Layout.objects.get(key=DEFAULT_LAYOUT).live or {}
        blank = _BLANK_MJML if self.instance.format == "mjml" else "{{ content }}"
        self.instance.source = default.get(self.instance.format, blank)
        return super().save(commit)


def _cap(channel: str) -> forms.Field:
    return forms.IntegerField(
        label=f"{CHANNEL_NAMES[channel]} cap",
        required=False,
        min_value=0,
        max_value=spec.MAX_CAP,
        widget=widgets.UnfoldAdminIntegerFieldWidget(),
        help_text="The most that one person gets in an hour. Leave it empty for no cap; 0 means never.",
    )


class CategoryForm(_KeyedForm):
    email_cap, sms_cap, push_cap, in_app_cap = map(_cap, CHANNELS)
    on_by_default = forms.MultipleChoiceField(
        choices=list(CHANNEL_NAMES.items()),
        required=False,
        widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget(),
        help_text="For people who have not chosen. Marketing by SMS needs each person's consent in most countries.",
    )
    seen = forms.CharField(required=False, widget=forms.HiddenInput)
    """The category when the form was opened, as JSON. A JSONField would crash on a huge number or deep nesting."""

    class Meta:
        model = Category
        fields = ("key", "name", "kind")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        defaults = self.instance.defaults or channel_defaults("marketing")
        self.initial.update(_as_fields({**self.instance.editable, "defaults": defaults}))
        self.initial["seen"] = orjson.dumps(self.instance.editable).decode()

    def clean_seen(self) -> Any:
        try:
            return orjson.loads(self.cleaned_data["seen"])
        except orjson.JSONDecodeError:
            return None

    def clean(self) -> dict[str, Any] | None:
        if self.instance._state.adding or self.errors:
            return self.cleaned_data
        seen, mine, theirs = self.cleaned_data["seen"], self._entered(), self.instance.editable
        if theirs in (seen, mine):
            return self.cleaned_data
        if not _is_a_category(seen):
            raise forms.ValidationError("This form is out of date. Open the category again.")
        data: Any = self.data.copy()  # type: ignore[attr-defined]
        for name, value in _as_fields(merged(seen, mine, theirs)).items():
            data.setlist(name, value if isinstance(value, list) else ["" if value is None else str(value)])
        data["seen"] = orjson.dumps(theirs).decode()
        self.data = data
        raise forms.ValidationError(
            [
                f"Not saved: this category was changed while you were editing it ({self.instance.last_edit}).",
                *map(_sentence, differences(seen, theirs)),
                "The form now has their changes and yours; where you both changed something, yours. Save it again.",
            ]
        )

    def save(self, commit: bool = True) -> Any:
        entered = self._entered()
        self.instance.defaults = entered["defaults"]
        self.instance.caps = channel_caps(self.instance.kind) if self.instance._state.adding else entered["caps"]
        return super().save(commit)

    def _entered(self) -> dict[str, Any]:
        caps = {channel: self.cleaned_data[name] for channel, name in CAP_FIELDS.items()}
        return {
            "name": self.cleaned_data["name"],
            "defaults": {channel: channel in self.cleaned_data["on_by_default"] for channel in CHANNELS},
            "caps": {channel: cap for channel, cap in caps.items() if cap is not None},
        }


def _is_a_category(seen: Any) -> bool:
    try:
        return bool(spec.CategorySpec(kind="social", **seen).name)
    except (TypeError, ValueError):
        return False


def _as_fields(editable: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": editable["name"],
        "on_by_default": [channel for channel in CHANNELS if editable["defaults"].get(channel)],
        **{name: editable["caps"].get(channel) for channel, name in CAP_FIELDS.items()},
    }


def _sentence(change: Difference) -> str:
    match change.path:
        case ("defaults", channel):
            return f"{CHANNEL_NAMES[channel]} is now {'on' if change.new else 'off'} by default."
        case ("caps", channel):
            return f"The {CHANNEL_NAMES[channel]} cap is now {'removed' if change.new is None else change.new}."
    return f"The name is now “{change.new}”."
