"""Shows how two texts differ, field by field."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from apps.catalog.merging import Difference, differences
from apps.console.editing.text import opened
from apps.console.editing.wording import FORMAT_NAMES, label

MAX_COMPARED = 600
"""Matching can take cubic time, so more lines or words than this are shown as replaced whole."""
_CONTEXT = 2
_WORDS = re.compile(r"\w+|\s+|.")
_DECLARED = {
    "category": "the category",
    "priority": "the priority",
    "params": "the params",
    "channels": "the channels",
    "default_locale": "the default language",
    "ttl": "the time to live",
    "cooldown": "the cooldown",
    "digest": "the digest",
    "fallback": "the fallback steps",
    "events": "the event names",
}

Words = list[tuple[str, bool]]
"""Pieces of text, and whether each is changed."""


class Row(NamedTuple):
    old: Words
    new: Words
    same: bool = False
    skipped: int = 0


class Change(NamedTuple):
    label: str
    rows: list[Row]
    clashes: bool = False


def changes(old: dict[str, Any], new: dict[str, Any]) -> list[Change]:
    return [change(found) for found in sorted(differences(old, new), key=lambda found: found.path)]


def content_changes(old: dict[str, Any], new: dict[str, Any]) -> list[Change]:
    return changes(opened(old), opened(new))


def change(found: Difference) -> Change:
    old, new = found.old or "", found.new or ""
    if found.path[-1] == "format" and "data" not in found.path:
        old, new = FORMAT_NAMES.get(old, ""), FORMAT_NAMES.get(new, "")
    return Change(label(found.path), list(rows(old, new)))


def declared_changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """What else differs between two snapshots. Rolling back restores none of it."""
    names = [words for name, words in _DECLARED.items() if old["spec"].get(name) != new["spec"].get(name)]
    shared = sorted(old["layouts"].keys() & new["layouts"].keys())
    return names + [f"the layout {key}" for key in shared if old["layouts"][key] != new["layouts"][key]]


def rows(old: str, new: str) -> Iterator[Row]:
    for same, before, after in _runs(old.splitlines(keepends=True), new.splitlines(keepends=True)):
        if not same:
            runs = list(_runs(_WORDS.findall("".join(before)), _WORDS.findall("".join(after))))
            yield Row(
                [("".join(words), not kept) for kept, words, _ in runs if words],
                [("".join(words), not kept) for kept, _, words in runs if words],
            )
        elif len(before) > 2 * _CONTEXT + 1:
            yield _unchanged(before[:_CONTEXT])
            yield Row([], [], True, len(before) - 2 * _CONTEXT)
            yield _unchanged(before[-_CONTEXT:])
        else:
            yield _unchanged(before)


def _unchanged(lines: Sequence[str]) -> Row:
    words = [("".join(lines), False)]
    return Row(words, words, True)


def _runs(old: list[str], new: list[str]) -> Iterator[tuple[bool, list[str], list[str]]]:
    start = _common(old, new)
    end = _common(old[start:][::-1], new[start:][::-1])
    before, after = old[start : len(old) - end], new[start : len(new) - end]
    if start:
        yield True, old[:start], old[:start]
    if max(len(before), len(after)) > MAX_COMPARED:
        yield False, before, after
    else:
        for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
            yield tag == "equal", before[a:b], after[c:d]
    if end:
        yield True, old[-end:], old[-end:]


def _common(old: list[str], new: list[str]) -> int:
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
