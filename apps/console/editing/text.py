"""Content as the browser holds it: as it is stored, but an email has a `format` and a `body`."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field

from apps.catalog.spec import EMAIL_FORMATS, MAX_SOURCE, Key, Locale, Spec
from notifier.validation import Text, parse

_LINE_END = re.compile(r"\r\n?")
_Text = Annotated[Text, Field(max_length=MAX_SOURCE)]


class _Email(Spec):
    subject: _Text = ""
    format: Literal["body", "html", "mjml"] = "body"
    body: _Text = ""
    layout: _Text = ""
    sender: _Text = Field("", alias="from")
    reply_to: _Text = ""


class _Sms(Spec):
    body: _Text = ""


class _Push(Spec):
    title: _Text = ""
    body: _Text = ""
    url: _Text = ""
    data_: dict[Key, _Text] = Field({}, alias="data", max_length=50)


class Messages(Spec):
    """One locale of a draft. It may be unfinished: only publishing needs it whole."""

    email: _Email | None = None
    sms: _Sms | None = None
    push: _Push | None = None
    in_app: _Push | None = None


Content = Annotated[dict[Locale, Messages], Field(max_length=200)]


class LayoutText(Spec):
    format: Literal["html", "mjml"]
    source: _Text

    def stored(self) -> dict[str, str]:
        return {self.format: _trimmed(self.source)}


def stored(text: dict[str, Messages]) -> dict[str, Any]:
    """Without what is empty."""
    content: dict[str, Any] = {}
    for locale, messages in text.items():
        for channel, given in messages.data().items():
            written_as, data = given.pop("format", None), given.pop("data", None)
            fields: dict[str, Any] = {name: trimmed for name, value in given.items() if (trimmed := _trimmed(value))}
            if fields:
                if written_as:
                    fields[written_as] = fields.pop("body", "")
                content.setdefault(locale, {})[channel] = fields | ({"data": data} if data else {})
    return content


def reopened(content: dict[str, Any]) -> dict[str, Any]:
    """What saving `content` untouched would store. An import may leave it in another form that means the same."""
    return stored({locale: parse(Messages, messages) for locale, messages in opened(content).items()})


def opened(content: dict[str, Any]) -> dict[str, Any]:
    return {
        locale: {channel: _opened_email(fields) if channel == "email" else fields for channel, fields in own.items()}
        for locale, own in content.items()
    }


def opened_layout(layout: dict[str, str]) -> dict[str, str]:
    ((written_as, source),) = layout.items()
    return {"format": written_as, "source": source}


def _opened_email(fields: dict[str, str]) -> dict[str, str]:
    (written_as,) = fields.keys() & EMAIL_FORMATS
    rest = {name: value for name, value in fields.items() if name != written_as}
    return {**rest, "format": written_as, "body": fields[written_as]}


def _trimmed(source: str) -> str:
    return _LINE_END.sub("\n", source).strip()
