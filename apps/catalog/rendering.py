"""Makes one message from a version, params and a recipient."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from apps.catalog import markup
from apps.catalog.cache import SizedCache
from apps.catalog.definition import Definition
from apps.catalog.language.compiler import Program
from apps.catalog.language.run import MARKER_START, Budget, Run
from apps.catalog.language.values import Captured, ContentError
from apps.catalog.links import Link
from apps.catalog.rendered import Content, Email, Push, Sms
from apps.catalog.slots import Form, html_form, text_form
from apps.catalog.spec import EMAIL_FORMATS, layout_key, mailbox
from notifier.errors import NotifierError

MAX_LINE = 2_000
MAX_SMS = 1_600
MAX_PUSH_FIELD = 100_000
MAX_URL = 4_000

_BREAKS = re.compile(r"\s*[\x00-\x1f\x7f-\x9f\u2028\u2029][\s\x00-\x1f\x7f-\x9f]*")
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_CONTENT = Captured()
_CONTENT.skeleton = "zq7ycontentxqz"

_forms: SizedCache[tuple[str, ...], tuple[Form, Form]] = SizedCache(capacity=16_000_000)
_link = lru_cache(maxsize=512)(Link)


class RenderError(NotifierError):
    """A message could not be made. It reads as a sentence, and never holds the value of a param."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(field, reason)
        self.field, self.reason = field, reason

    def __str__(self) -> str:
        return f"The template could not be rendered at {self.field}. {self.reason}"


def render(
    definition: Definition,
    channel: str,
    *,
    params: dict[str, Any],
    recipient: dict[str, Any],
    locale: str | None,
    timezone: ZoneInfo,
) -> Content:
    """`locale` is the reader's own: it picks the content, and formats dates and numbers. Raises only RenderError."""
    language = definition.locale_for(channel, locale)
    try:
        make = definition.compiled.get((language, channel))
        if make is None:
            if not definition.has_content(channel):
                raise ContentError("The template has no content for this channel.")
            make = _MAKERS[channel](definition.content[language][channel], definition)
            definition.compiled[language, channel] = make
        variables = {**params, "recipient": recipient}
        if definition.kind == "transactional":
            variables.pop("unsubscribe_url", None)
        content: Content = make(Run(variables, language, locale, timezone))
    except RenderError as error:
        raise RenderError(f"content.{language}.{channel}.{error.field}", error.reason) from None
    except Exception as error:
        reason = str(error) if isinstance(error, ContentError) else f"It met an unexpected {type(error).__name__}."
        raise RenderError(f"content.{language}.{channel}", reason) from None
    return content


class _Field:
    """A Program that names its field when it fails."""

    __slots__ = ("_limit", "_program", "name")

    def __init__(self, name: str, source: str, limit: int = 8_000_000) -> None:
        self.name, self._limit = name, limit
        try:
            self._program = Program(source)
        except ContentError as error:
            raise RenderError(name, str(error)) from None

    def __call__(self, run: Run, marking: bool = False) -> str:
        try:
            text = self._program(run, marking).strip()
        except ContentError as error:
            raise RenderError(self.name, str(error)) from None
        if len(text) > self._limit:
            raise RenderError(self.name, f"It comes out longer than {self._limit:,} characters.")
        return text

    def storable(self, text: str) -> str:
        """A string literal in the content can spell what no param may hold."""
        if not text.isprintable() and _UNSTORABLE.search(text):
            raise RenderError(self.name, "It comes out with a NUL character or a lone surrogate.")
        return text

    def required(self, text: str) -> str:
        if not text:
            raise RenderError(self.name, "It comes out empty.")
        return text


def _one_line(text: str) -> str:
    return text if text.isprintable() else _BREAKS.sub(" ", text).strip()


def _sms(fields: dict[str, Any], definition: Definition) -> Callable[[Run], Sms]:
    body = _Field("body", fields["body"], MAX_SMS)
    return lambda run: Sms(body.required(body(run)))


def _push(fields: dict[str, Any], definition: Definition) -> Callable[[Run], Push]:
    title = _Field("title", fields.get("title", ""), MAX_LINE)
    body = _Field("body", fields["body"], MAX_PUSH_FIELD)
    url = _Field("url", fields.get("url", ""), MAX_URL)
    data = [(key, _Field(f"data.{key}", source, MAX_PUSH_FIELD)) for key, source in fields.get("data", {}).items()]

    def make(run: Run) -> Push:
        heading, text, skeleton = title.storable(_one_line(title(run))), body.storable(body(run)), url(run, True)
        body.required(heading or text)
        link = _link(skeleton, paths=True)(run.values) if run.values else skeleton
        if len(link) > MAX_URL:
            raise RenderError("url", f"It comes out longer than {MAX_URL:,} characters.")
        return Push(heading, text, link, {key: field.storable(field(run)) for key, field in data})

    return make


def _email(fields: dict[str, Any], definition: Definition) -> Callable[[Run], Email]:
    subject = _Field("subject", fields["subject"], MAX_LINE)
    (body_format,) = fields.keys() & EMAIL_FORMATS
    body = _Field(body_format, fields[body_format])
    key = layout_key(fields)
    ((layout_format, source),) = definition.layouts[key].items() if key else [("html", "{{ content }}")]
    layout = _Field("layout", source)
    sender, reply_to = (mailbox(fields[name]) if name in fields else None for name in ("from", "reply_to"))

    def make(run: Run) -> Email:
        line = subject.required(_one_line(subject(run)))
        inner = body.required(body(run, True))
        run.variables.update(content=_CONTENT, subject=line, locale=run.language)
        skeleton = (body_format, inner, layout_format, layout(run, True))
        try:
            html, text = _forms.get(skeleton) or _convert(skeleton)
            return Email(line, html.fill(run.values), text.fill(run.values), sender, reply_to)
        except ContentError as error:
            raise RenderError(body_format, str(error)) from None

    return make


def _convert(skeleton: tuple[str, str, str, str]) -> tuple[Form, Form]:
    """The slow half of an email, done once for all who take the same path through its template."""
    body_format, inner, layout_format, outer = skeleton
    budget = Budget()
    html = markup.from_markdown(inner, budget) if body_format == "body" else inner
    budget.spend(outer.count(_CONTENT.skeleton) * len(html) // 8)
    html = outer.replace(_CONTENT.skeleton, html)
    if "mjml" in (body_format, layout_format):
        html = markup.from_mjml(html, budget)
    html = markup.normalised(html, budget, inline_styles=body_format != "mjml")
    budget.spend(len(html) // 4 + 20 * html.count(MARKER_START))
    forms = html_form(html), text_form(html)
    size = len(inner) + len(outer) + sum(form.size + 400 * len(form.slots) for form in forms)
    return _forms.put(skeleton, forms, size + 1_000)


_MAKERS: dict[str, Callable[[dict[str, Any], Definition], Callable[[Run], Content]]] = {
    "email": _email,
    "sms": _sms,
    "push": _push,
    "in_app": _push,
}
