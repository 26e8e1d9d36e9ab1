"""Compares and merges nested dicts, for two people who edited the same thing at once. None stands for absent."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class Difference(NamedTuple):
    path: tuple[str, ...]
    old: Any
    new: Any


def differences(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[Difference]:
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        old, new = old or {}, new or {}
        for key in {**old, **new}:
            yield from differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield Difference(path, old, new)


def merged(base: Any, mine: Any, theirs: Any) -> Any:
    """Both sides' changes to `base`. Where both changed one value, mine."""
    if mine == base:
        return theirs
    if not (isinstance(mine, dict) and isinstance(theirs, dict)):
        return mine
    base = base or {}
    values = {key: merged(base.get(key), mine.get(key), theirs.get(key)) for key in {**mine, **theirs}}
    return {key: value for key, value in values.items() if value is not None}
