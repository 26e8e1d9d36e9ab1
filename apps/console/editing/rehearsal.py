"""Tries a new version with recent real params."""

import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from django.template.defaultfilters import pluralize

from apps.catalog.checks import Sample
from apps.catalog.definition import Definition
from apps.catalog.models import Template, Version, changing_catalog
from apps.catalog.rendering import RenderError
from apps.console.editing import recent
from notifier.errors import Invalid, Problem

SECONDS = 5
"""No further notification is tried after this long."""


class Rehearsed(NamedTuple):
    tried: int
    old_faults: list[Problem]
    """Failures that the replaced version had too. They stop nothing, or one caller's bad params would bar all edits."""

    @property
    def sentence(self) -> str:
        if not self.tried:
            return "It was checked with the examples; no recent notifications were found to check it with."
        checked = f"It was checked with the examples and {self.tried} recent notification{pluralize(self.tried)}."
        return checked + (" Some of those fail, as they did before." if self.old_faults else "")


def published(template: Template, publish: Callable[[], bool]) -> Rehearsed | None:
    """Run `publish`, and undo it by raising Invalid if real notifications would now fail. None if nothing changed."""
    with changing_catalog():
        before = template.live
        if not publish():
            return None
        assert before is not None
        return _rehearse(template, before)


def _rehearse(template: Template, before: Version) -> Rehearsed:
    assert template.live is not None
    old, new = (Definition.of(0, 0, 0, version.snapshot) for version in (before, template.live))
    new_faults: Counter[Problem] = Counter()
    old_faults: Counter[Problem] = Counter()
    tried, deadline = 0, time.monotonic() + SECONDS
    for sample in recent.samples(template):
        for locale, channels in new.content.items():
            for channel in channels:
                if fault := _fault(sample, new, locale, channel):
                    known = old.has_content(channel) and _fault(sample, old, locale, channel)
                    (old_faults if known else new_faults)[fault] += 1
        tried += 1
        if time.monotonic() > deadline:
            break
    if new_faults:
        raise Invalid(*_counted(new_faults, tried))
    return Rehearsed(tried, _counted(old_faults, tried))


def _fault(sample: Sample, definition: Definition, locale: str, channel: str) -> Problem | None:
    try:
        sample.render(definition, locale, channel)
    except RenderError as error:
        return Problem(error.field, error.reason)
    return None


def _counted(faults: Counter[Problem], tried: int) -> list[Problem]:
    return [
        Problem(field, f"{reason} This happens with the real values of {count} of {tried} recent notifications.")
        for (field, reason), count in faults.items()
    ]
