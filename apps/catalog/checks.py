"""What a template or a layout must pass to be published."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from jinja2 import nodes

from apps.catalog.builtin import SUMMARY
from apps.catalog.definition import Definition
from apps.catalog.language.compiler import Program, parse
from apps.catalog.language.reads import LINKS, check_variables, names_read, recipient_paths
from apps.catalog.language.values import ContentError
from apps.catalog.rendered import Content
from apps.catalog.rendering import RenderError, render
from apps.catalog.spec import layout_key
from notifier.errors import Invalid, Problem

_LAYOUT_VARIABLES = ("content", "subject", "locale", *LINKS)
_FIXED_FIELDS = ("layout", "from", "reply_to")
_EXAMPLE_LINKS = {name: f"https://example.com/{name}" for name in LINKS}


class Sample(NamedTuple):
    """Values to try content with."""

    params: dict[str, Any]
    recipient: dict[str, Any]
    name: str = ""
    when: str = ""
    """What to add to an error that these values bring about."""

    def render(self, definition: Definition, locale: str, channel: str) -> Content:
        params, zone = self.params | _EXAMPLE_LINKS, ZoneInfo("UTC")
        return render(definition, channel, params=params, recipient=self.recipient, locale=locale, timezone=zone)


def checked_snapshot(key: str, spec: dict[str, Any], kind: str, layouts: dict[str, Any]) -> dict[str, Any]:
    """All that a version needs, once it is shown to render. `layouts` are the published ones, by key."""
    snapshot = untried_snapshot(key, spec, kind, layouts)
    if problems := list(example_problems(snapshot)):
        raise Invalid(*problems)
    return snapshot


def untried_snapshot(key: str, spec: dict[str, Any], kind: str, layouts: dict[str, Any]) -> dict[str, Any]:
    """A snapshot whose content compiles and reads only what is declared."""
    problems, trees, used = list(_conflicts(key, spec, kind)), [], {}
    for field, source in _sources(spec["content"], "content"):
        try:
            trees.append(_checked_content(source, spec, kind))
        except ContentError as error:
            problems.append(Problem(field, str(error)))
    for locale, channels in spec["content"].items():
        if "email" in channels and (layout := layout_key(channels["email"])):
            if layout in layouts:
                used[layout] = layouts[layout]
            else:
                problems.append(Problem(f"content.{locale}.email.layout", f"No published layout is named “{layout}”."))
    if problems:
        raise Invalid(*problems)
    trees += (parse(source) for layout in used.values() for source in layout.values())
    return {"key": key, "kind": kind, "spec": spec, "layouts": used, "reads": _reads(trees, kind)}


def check_layout(layout: dict[str, str]) -> None:
    ((field, source),) = layout.items()
    try:
        tree = _checked(source, _LAYOUT_VARIABLES)
    except ContentError as error:
        raise Invalid(Problem(field, str(error))) from None
    if not any(name.name == "content" for name in tree.find_all(nodes.Name)):
        raise Invalid(Problem(field, "A layout must print {{ content }}, where the message goes."))
    content = {"en": {"email": {"subject": "Subject", "body": "Body", "layout": "tried"}}}
    spec = {"category": "", "priority": "normal", "default_locale": "en", "events": [], "params": {}}
    try:
        for kind in ("transactional", "marketing"):
            checked_snapshot("", {**spec, "content": content}, kind, {"tried": layout})
    except Invalid as error:
        raise Invalid(Problem(field, error.problems[0].message)) from None


def _conflicts(key: str, spec: dict[str, Any], kind: str) -> Iterator[Problem]:
    critical, digest = spec["priority"] == "critical", "digest" in spec
    if critical and kind != "transactional":
        yield Problem("priority", "Only a template in a transactional category can be critical.")
    if critical and digest:
        yield Problem("digest", "A critical message goes at once, so it cannot wait in a digest.")
    if key == SUMMARY and not digest:
        yield Problem("digest", "This template sums up what caps held back, so it must keep its digest.")
    for name, param in spec["params"].items():
        if digest and param["secret"]:
            yield Problem(f"params.{name}", "A digest stores the params of its events, so none can be secret.")
        if param["secret"] and any("in_app" in channels for channels in spec["content"].values()):
            yield Problem(f"params.{name}", "An inbox keeps what it shows, so in-app content cannot have a secret.")
        if key == SUMMARY and param["required"]:
            yield Problem(f"params.{name}", "Notifier sends this template without params, so none can be required.")


def _sources(content: dict[str, Any], path: str) -> Iterator[tuple[str, str]]:
    for name, value in content.items():
        if isinstance(value, dict):
            yield from _sources(value, f"{path}.{name}")
        elif not (path.endswith(".email") and name in _FIXED_FIELDS):
            yield f"{path}.{name}", value


def _checked(source: str, declared: Collection[str]) -> nodes.Template:
    Program(source)
    tree = parse(source)
    check_variables(tree, declared)
    return tree


def _checked_content(source: str, spec: dict[str, Any], kind: str) -> nodes.Template:
    tree = _checked(source, [*spec["params"], *LINKS, *(["digest"] if "digest" in spec else [])])
    for name in names_read(tree):
        if name.name == "unsubscribe_url" and kind == "transactional":
            reason = "A transactional message has no unsubscribe_url. Link to preferences_url, or change its category."
            raise ContentError(reason, name.lineno)
    return tree


def _reads(trees: list[nodes.Template], kind: str) -> dict[str, Any]:
    empty = "unsubscribe_url" if kind == "transactional" else None
    paths = {path[:2] for tree in trees for path, _ in recipient_paths(tree)}
    named = sorted(path[1] for path in paths if len(path) == 2 and path[0] == "attributes")
    return {
        "name": any(path[:1] in ((), ("name",)) for path in paths),
        "attributes": None if paths & {(), ("attributes",)} else named,
        "links": any(name.name in LINKS for tree in trees for name in names_read(tree, empty)),
    }


def examples(snapshot: dict[str, Any]) -> list[Sample]:
    """The fullest comes first."""
    declared = snapshot["spec"]["params"]
    full = {name: param["example"] for name, param in declared.items()}
    required = {name: full[name] for name in declared if declared[name]["required"]}
    bare = " This happens without the optional params, for a recipient with no name."
    samples = [
        Sample(full, {"id": "u_1", "name": "Alex Example"}, "Example values"),
        Sample(required, {"id": "u_1"}, "Required values only", bare),
    ]
    if "digest" in snapshot["spec"]:
        samples = [
            Sample(as_digest(params, count), recipient, f"{name}, {events}", when + size)
            for params, recipient, name, when in samples
            for count, events, size in ((3, "3 events", ""), (1, "1 event", " The digest had one item."))
        ]
    return samples


def as_digest(params: dict[str, Any], count: int) -> dict[str, Any]:
    return {**params, "digest": {"count": count, "items": [params] * count}}


def example_problems(snapshot: dict[str, Any]) -> Iterator[Problem]:
    definition, samples = Definition.of(0, 0, 0, snapshot), examples(snapshot)
    for locale, channels in definition.content.items():
        for channel in channels:
            for sample in samples:
                try:
                    sample.render(definition, locale, channel)
                except RenderError as error:
                    yield Problem(error.field, error.reason + sample.when)
                    break
