"""The admin's forms: ordinary fields over content that is stored as JSON."""

from typing import Any

from django import forms
from django.core.validators import RegexValidator
from unfold import widgets

from apps.catalog import spec
from apps.catalog.builtin import NO_LAYOUT, channel_caps, channel_defaults
from apps.catalog.models import Category, Layout, Template
from notifier.vocabulary import CHANNEL_NAMES, CHANNELS

_LABELS = {"from": "from", "reply_to": "reply-to", "url": "link", "html": "body", "mjml": "body"}
_FORMATS = [("body", "Markdown"), ("html", "HTML"), ("mjml", "MJML")]
CAP_FIELDS = {channel: f"{channel}_cap" for channel in CHANNELS}


def label(channel: str, field: str = "") -> str:
    return f"{CHANNEL_NAMES.get(channel, channel)} {_LABELS.get(field, field.replace('.', ' ', 1))}".strip()


def _text(name: str, initial: str | None, rows: int = 0, **options: Any) -> forms.Field:
    # A one-line input would silently drop the line breaks of imported text.
    if rows or "\n" in (initial or ""):
        widget: Any = widgets.UnfoldAdminTextareaWidget({"rows": rows or 3})
    else:
        widget = widgets.UnfoldAdminTextInputWidget()
    options = {"required": False, "max_length": spec.MAX_SOURCE, **options}
    return _SourceField(label=name, initial=initial, widget=widget, **options)


def _choice(name: str, initial: str | None, choices: list[tuple[str, str]]) -> forms.Field:
    widget = widgets.UnfoldAdminSelectWidget()
    return forms.ChoiceField(label=name, initial=initial, choices=choices, required=False, widget=widget)


class _SourceField(forms.CharField):
    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


def locales(template: Template) -> list[str]:
    default = template.live.spec["default_locale"] if template.live else "en"
    return [default, *sorted(template.content.keys() - {default})]


def content_fields(template: Template, locale: str) -> dict[str, forms.Field]:
    """Fields named `LOCALE/CHANNEL/FIELD`, holding the draft."""
    email, sms, push = (template.content.get(locale, {}).get(channel, {}) for channel in ("email", "sms", "push"))
    written_as = next((name for name in spec.EMAIL_FORMATS if name in email), "body")
    layouts = [(key, key) for key in Layout.objects.filter(live__isnull=False).values_list("key", flat=True)]
    sender_help = "Such as Shop &lt;hello@example.com&gt;. Leave it empty for the provider's own."
    fields = {
        "email/subject": _text(label("email", "subject"), email.get("subject")),
        "email/format": _choice(label("email", "format"), written_as, _FORMATS),
        "email/body": _text(label("email", "body"), email.get(written_as), rows=10),
        "email/layout": _choice(
            label("email", "layout"), email.get("layout"), [("", "Automatic"), (NO_LAYOUT, "No layout"), *layouts]
        ),
        "email/from": _text(label("email", "from"), email.get("from"), help_text=sender_help),
        "email/reply_to": _text(label("email", "reply_to"), email.get("reply_to")),
        "sms/body": _text(label("sms", "body"), sms.get("body"), rows=3),
        "push/title": _text(label("push", "title"), push.get("title")),
        "push/body": _text(label("push", "body"), push.get("body"), rows=2),
        "push/url": _text(label("push", "url"), push.get("url")),
        **{
            f"push/data/{key}": _text(label("push", f"data.{key}"), value, strip=False)
            for key, value in push.get("data", {}).items()
        },
    }
    return {f"{locale}/{name}": field for name, field in fields.items()}


class TemplateForm(forms.ModelForm):  # type: ignore[type-arg]
    new_locale = _text(
        "Add a language",
        None,
        help_text="Such as de or pt-BR. It starts as a copy of the default language. Empty its fields to remove one.",
        validators=[RegexValidator(rf"\A{spec.LOCALE_PATTERN}\Z", spec.LOCALE_RULE)],
    )

    class Meta:
        model = Template
        fields = ()

    @classmethod
    def of(cls, template: Template) -> type["TemplateForm"]:
        fields = {name: field for at in locales(template) for name, field in content_fields(template, at).items()}
        return type(cls.__name__, (cls,), fields)

    def save(self, commit: bool = True) -> Any:
        content: dict[str, Any] = {}
        for name, value in self.cleaned_data.items():
            *path, field = name.split("/")
            if "data" in path or (path and value and field not in ("format", "layout")):
                place = content
                for key in path:
                    place = place.setdefault(key, {})
                place[field] = value
        for locale, channels in list(content.items()):
            if channels.get("push", {}).keys() == {"data"} and not any(channels["push"]["data"].values()):
                del channels["push"]
            if email := channels.get("email"):
                if "body" in email:
                    email[self.cleaned_data[f"{locale}/email/format"] or "body"] = email.pop("body")
                if layout := self.cleaned_data[f"{locale}/email/layout"]:
                    email["layout"] = layout
            if not channels:
                del content[locale]
        if added := self.cleaned_data["new_locale"]:
            content.setdefault(added, content.get(locales(self.instance)[0], {}))
        self.instance.content = content
        return super().save(commit)


class _KeyedForm(forms.ModelForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if key := self.fields.get("key"):
            key.widget = widgets.UnfoldAdminTextInputWidget()
            key.validators.append(RegexValidator(rf"\A{spec.KEY_PATTERN}\Z", spec.KEY_RULE))


class LayoutForm(_KeyedForm):
    source = _text(
        "Source",
        None,
        rows=28,
        required=True,
        help_text="Print {{ content }} where the message goes. A layout also sees subject, locale, recipient, "
        "preferences_url and unsubscribe_url, which is empty in transactional email.",
    )

    class Meta:
        model = Layout
        fields = ("key", "format", "source")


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

    class Meta:
        model = Category
        fields = ("key", "name", "kind")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        defaults = self.instance.defaults or channel_defaults("marketing")
        self.initial["on_by_default"] = [channel for channel in CHANNELS if defaults.get(channel)]
        self.initial.update({name: self.instance.caps.get(channel) for channel, name in CAP_FIELDS.items()})

    def save(self, commit: bool = True) -> Any:
        self.instance.defaults = {channel: channel in self.cleaned_data["on_by_default"] for channel in CHANNELS}
        if self.instance._state.adding:
            self.instance.caps = channel_caps(self.instance.kind)
        else:
            caps = {channel: self.cleaned_data[name] for channel, name in CAP_FIELDS.items()}
            self.instance.caps = {channel: cap for channel, cap in caps.items() if cap is not None}
        return super().save(commit)
