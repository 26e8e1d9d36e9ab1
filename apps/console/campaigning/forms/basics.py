"""A draft's name, channels and rate, its templates, and the settings that only the API can give."""

from typing import Any

from django import forms
from django.http import QueryDict
from unfold import widgets

from apps.campaigns.plans import MAX_VARIANTS, Plan
from apps.catalog import versions
from apps.catalog.definition import Definition
from apps.catalog.models import Template
from apps.console.campaigning import wording
from apps.console.campaigning.forms import parts
from notifier.vocabulary import CHANNEL_NAMES


class Basics(parts.Part):
    name = parts.text("Name", required=True, max_length=255, help_text="Only staff see it.")
    channels = parts.ticks("Channels", CHANNEL_NAMES, help_text="Tick none to use the template’s own.")
    rate = parts.number("People a second", help_text="Leave it empty to send as fast as the providers allow.")
    remove = parts.ticks("Set through the API", help_text="These stay as they are, unless you tick them.")
    places = {name: name for name in ("name", "channels", "rate")}

    def __init__(self, data: QueryDict | None, stored: dict[str, Any], plan: Plan | None) -> None:
        super().__init__(data, stored)
        rate = parts.written(stored.get("rate", ""))
        self.initial = {"name": stored.get("name"), "channels": stored.get("channels"), "rate": rate}
        if kept := plan and wording.extras(plan):
            choices = [(name, f"Remove {label.lower()}: {value}") for name, (label, value) in kept.items()]
            self.fields["remove"].choices = choices  # type: ignore[attr-defined]
        else:
            del self.fields["remove"]

    def share(self) -> dict[str, Any]:
        given = self.cleaned_data
        channels = given["channels"] if "channels" in self.changed_data else self.stored.get("channels")
        removed = dict.fromkeys(given.get("remove", ()))
        return {"name": given["name"], "channels": channels or None, "rate": given["rate"], **removed}


class VariantRow(forms.Form):
    template = parts.select("Template")
    weight = forms.IntegerField(
        initial=1, min_value=1, max_value=1_000_000, required=False, widget=widgets.UnfoldAdminIntegerFieldWidget
    )

    def __init__(self, *args: Any, keys: list[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices = [("", "Choose a template"), *((key, key) for key in keys)]
        self.fields["template"].choices = choices  # type: ignore[attr-defined]


class Variants(forms.BaseFormSet):  # type: ignore[type-arg]
    """A row that was removed, or has no template, counts for nothing."""

    def clean(self) -> None:
        if any(self.errors):
            return
        if not self.chosen():
            raise forms.ValidationError("Choose a template.")
        if len(self.chosen()) > MAX_VARIANTS:
            raise forms.ValidationError(f"A campaign has at most {MAX_VARIANTS} variants.")

    def chosen(self) -> list[dict[str, Any]]:
        rows = [row.cleaned_data for row in self if row.cleaned_data.get("template")]
        return [{"template_id": row["template"], "weight": row["weight"] or 1} for row in rows]

    def share(self, stored: dict[str, Any]) -> dict[str, Any]:
        chosen = self.chosen()
        if len(chosen) > 1 or chosen == stored.get("variants"):
            return {"template_id": None, "variants": chosen}
        return {"template_id": chosen[0]["template_id"], "variants": None}


def variants(data: QueryDict | None, plan: Plan | None) -> tuple[Variants, list[Definition]]:
    """The rows, and the live templates that they name now."""
    initial = [{"template": one.template_id, "weight": one.weight} for one in plan.weighted] if plan else []
    own = [str(row["template"]) for row in initial]
    live = versions.live([*Template.objects.values_list("key", flat=True), *own])
    fit = {key for key, template in live.items() if not template.secret_params and template.priority != "critical"}
    rows = forms.formset_factory(VariantRow, Variants, extra=0 if initial else 1, max_num=200, absolute_max=200)(
        data, prefix="variant", initial=initial if data is None else None, form_kwargs={"keys": sorted({*fit, *own})}
    )
    assert isinstance(rows, Variants)
    return rows, [live[name] for row in rows if (name := row["template"].value()) in live]
