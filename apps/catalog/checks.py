"""What a template or a layout must pass to be published."""

from collections.abc import Collection, Iterator
from typing import Any
from zoneinfo import ZoneInfo

from jinja2 import nodes

from apps.catalog.builtin import SUMMARY
from apps.catalog.definition import Definition
from apps.catalog.language.compiler import Program, parse
from apps.catalog.language.reads import LINKS, check_variables, names_read, recipient_paths
from apps.catalog.language.values import ContentError
from apps.catalog.rendering import RenderError, render
from apps.catalog.spec import layout_key
from notifier.errors import Invalid, Problem

_LAYOUT_VARIABLES = ("content", "subject", "locale", *LINKS)
_FIXED_FIELDS = ("layout", "from", "reply_to")
_EXAMPLE_LINKS = {name: f"https://example.com/{name}" for name in LINKS}


def checked_snapshot(key: str, spec: dict[str, Any], kind: str, layouts: dict[str, Any]) -> dict[str, Any]:
    """All that a version needs, once it is shown to render. `layouts` are the published ones, by key."""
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
    snapshot = {"key": key, "kind": kind, "spec": spec, "layouts": used, "reads": _reads(trees, kind)}
    if problems := list(_trial_renders(snapshot)):
        raise Invalid(*problems)
    return snapshot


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


def _trial_renders(snapshot: dict[str, Any]) -> Iterator[Problem]:
    definition = Definition.of(0, 0, 0, snapshot)
    examples = {name: param["example"] for name, param in snapshot["spec"]["params"].items()}
    required = {name: examples[name] for name in definition.required_params}
    trials = [
        (examples, {"id": "u_1", "name": "Alex Example"}, ""),
        (required, {"id": "u_1"}, " This happens without the optional params, for a recipient with no name."),
    ]
    if definition.digest:
        trials = [
            ({**params, "digest": {"count": count, "items": [params] * count}}, recipient, when + size)
            for params, recipient, when in trials
            for count, size in ((3, ""), (1, " The digest had one item."))
        ]
    trials = [(params | _EXAMPLE_LINKS, recipient, when) for params, recipient, when in trials]
    for locale, channels in definition.content.items():
        for channel in channels:
            for params, recipient, when in trials:
                try:
                    render(
                        definition, channel, params=params, recipient=recipient, locale=locale, timezone=ZoneInfo("UTC")
                    )
                except RenderError as error:
                    yield Problem(error.field, error.reason + when)
                    break
