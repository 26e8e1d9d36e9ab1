"""The shape of a catalog file."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, field_validator, model_validator

from apps.catalog.builtin import DEFAULT_LAYOUT, NO_LAYOUT
from apps.catalog.rendered import Mailbox
from notifier.errors import Invalid, Problem
from notifier.validation import Input, Text, plain
from notifier.vocabulary import Channel, Kind, Priority

MAX_SOURCE = 300_000
MAX_SECONDS = 366 * 86_400
MAX_CAP = 10_000
EMAIL_FORMATS = ("body", "html", "mjml")
_RESERVED = frozenset(
    {"recipient", "digest", "unsubscribe_url", "preferences_url", "loop", "range", "namespace", "self"}
    | {"true", "false", "none", "True", "False", "None"}
)


def _matching(pattern: str, rule: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(rule)
        return value

    return AfterValidator(check)


def _unreserved(name: str) -> str:
    if name in _RESERVED:
        raise ValueError("This name has a meaning of its own in content; choose another.")
    return name


def mailbox(text: str) -> Mailbox:
    """Parse `Shop <hello@example.com>`. Raises ValueError."""
    from email_validator import validate_email

    if "{{" in text or "{%" in text:
        raise ValueError("Must be a fixed address, without variables.")
    parsed = validate_email(text, allow_display_name=True, check_deliverability=False, test_environment=True)
    return Mailbox(parsed.ascii_email or parsed.normalized, parsed.display_name or "")


def _checked_mailbox(text: str) -> str:
    mailbox(text)
    return text


def _source(text: str) -> str:
    if not text.strip():
        raise ValueError("Must not be empty.")
    return re.sub(r"\r\n?", "\n", text).strip()


def _data_value(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError("Must be a string, a number or a boolean: apps receive data as strings.")
    return str(value).lower() if isinstance(value, bool) else str(plain(value))


def _cap(value: Any) -> Any:
    if value is not False and not (type(value) is int and 0 <= value <= MAX_CAP):
        raise ValueError(f"Must be a whole number from 0 (never) to {MAX_CAP:,}, or false for no cap.")
    return value


KEY_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}"
KEY_RULE = "Use up to 100 letters, digits and _ . : - and start with a letter or a digit."
LOCALE_PATTERN = r"[a-z]{2,3}(-[A-Z][a-z]{3})?(-[A-Z]{2}|-[0-9]{3})?"
LOCALE_RULE = "Write a locale as en, pt-BR or zh-Hant."

Key = Annotated[str, _matching(KEY_PATTERN, KEY_RULE)]
Locale = Annotated[str, _matching(LOCALE_PATTERN, LOCALE_RULE)]
ParamName = Annotated[
    str,
    _matching(r"[A-Za-z_][A-Za-z0-9_]{0,99}", "Use letters, digits and _ and do not start with a digit."),
    AfterValidator(_unreserved),
]
Source = Annotated[Text, Field(max_length=MAX_SOURCE), AfterValidator(_source)]
Seconds = Annotated[int, Field(strict=True, gt=0, le=MAX_SECONDS)]
Address = Annotated[Text, Field(max_length=500), AfterValidator(_checked_mailbox)]


class Spec(Input):
    def data(self) -> dict[str, Any]:
        """As it is stored, compared and exported."""
        return self.model_dump(by_alias=True, exclude_none=True)


class EmailSpec(Spec):
    subject: Source
    body: Source | None = None
    html: Source | None = None
    mjml: Source | None = None
    layout: Key | None = None
    sender: Address | None = Field(None, alias="from")
    reply_to: Address | None = None

    @model_validator(mode="after")
    def _one_format(self) -> Self:
        if sum(getattr(self, name) is not None for name in EMAIL_FORMATS) != 1:
            raise ValueError("Needs exactly one of body (Markdown), html and mjml.")
        if self.mjml and self.layout not in (None, NO_LAYOUT):
            raise Invalid(Problem("layout", "MJML is a whole document and takes no layout."))
        return self


def layout_key(email: dict[str, Any]) -> str | None:
    """The layout that an email uses. A whole document has none unless it names one."""
    whole = "mjml" in email or re.search(r"<(html|body)[\s>]", email.get("html", ""), re.IGNORECASE)
    key: str = email.get("layout", NO_LAYOUT if whole else DEFAULT_LAYOUT)
    return None if key == NO_LAYOUT else key


class SmsSpec(Spec):
    body: Source


class PushSpec(Spec):
    title: Source | None = None
    body: Source
    url: Source | None = None
    data_: dict[Key, Annotated[Any, AfterValidator(_data_value)]] | None = Field(None, alias="data", max_length=50)

    @field_validator("data_")
    @classmethod
    def _none_if_empty(cls, data: dict[str, str] | None) -> dict[str, str] | None:
        if data and "delivery_id" in data:
            raise Invalid(Problem("delivery_id", "Notifier sets this key itself."))
        return data or None


class ContentSpec(Spec):
    email: EmailSpec | None = None
    sms: SmsSpec | None = None
    push: PushSpec | None = None
    in_app: PushSpec | None = None


class ParamSpec(Spec):
    example: Annotated[Any, AfterValidator(plain)]
    required: StrictBool = True
    secret: StrictBool = False


class DigestSpec(Spec):
    window: Seconds
    max_items: int = Field(500, strict=True, gt=0, le=100_000)


class StepSpec(Spec):
    channel: Channel
    after: int = Field(0, strict=True, ge=0, le=MAX_SECONDS)
    unless: Literal["sent", "delivered", "seen"] = "delivered"


class TemplateSpec(Spec):
    category: Key
    priority: Priority = "normal"
    channels: list[Channel] | None = Field(None, min_length=1)
    default_locale: Locale = "en"
    ttl: Seconds | None = None
    cooldown: Seconds | None = None
    digest: DigestSpec | None = None
    fallback: list[StepSpec] | None = Field(None, min_length=1)
    events: list[Key] = Field([], max_length=100)
    params: dict[ParamName, ParamSpec] = Field({}, max_length=200)
    content: dict[Locale, ContentSpec] = Field(max_length=200)

    @field_validator("channels", "events")
    @classmethod
    def _once_each(cls, names: list[str] | None) -> list[str] | None:
        return names and list(dict.fromkeys(names))

    @model_validator(mode="after")
    def _fallback_is_a_chain(self) -> Self:
        steps = self.fallback or []
        if steps and self.channels:
            raise Invalid(Problem("fallback", "The steps name the channels, so give fallback or channels, not both."))
        if len({step.channel for step in steps}) < len(steps):
            raise Invalid(Problem("fallback", "Each channel can have only one step."))
        if any(later.after < earlier.after for earlier, later in pairwise(steps)):
            reason = "Each step's “after” counts from the start, so it cannot be less than that of the step before."
            raise Invalid(Problem("fallback", reason))
        return self

    @model_validator(mode="after")
    def _default_locale_is_complete(self) -> Self:
        written = {locale: channels for locale, content in self.content.items() if (channels := content.data())}
        self.content = {locale: self.content[locale] for locale in written}
        default = written.get(self.default_locale)
        at = f"content.{self.default_locale}"
        if not default:
            raise Invalid(Problem(at, "The default locale has no content."))
        named = self.channels or [step.channel for step in self.fallback or ()]
        if lacking := sorted(set(named).union(*written.values()) - default.keys()):
            reason = "The template uses this channel, so its default locale needs content for it."
            raise Invalid(*(Problem(f"{at}.{channel}", reason) for channel in lacking))
        return self


class LayoutSpec(Spec):
    html: Source | None = None
    mjml: Source | None = None

    @model_validator(mode="after")
    def _one_format(self) -> Self:
        if len(self.data()) != 1:
            raise ValueError("Needs exactly one of html and mjml.")
        return self


class CategorySpec(Spec):
    kind: Kind
    name: Annotated[Text, Field(min_length=1, max_length=100)] | None = None
    defaults: dict[Channel, StrictBool] = {}
    caps: dict[Channel, Annotated[Any, AfterValidator(_cap)]] = {}


class CatalogSpec(Spec):
    categories: dict[Key, CategorySpec] = {}
    layouts: dict[Key, LayoutSpec] = {}
    templates: dict[Key, TemplateSpec] = {}
