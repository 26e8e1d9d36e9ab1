"""Puts values into URLs."""

import re
from collections.abc import Callable, Sequence
from urllib.parse import quote

from apps.catalog.language.run import MARKER
from apps.catalog.language.values import UrlEncoded

_SAFE = re.compile(r"https?://|mailto:|tel:|sms:", re.IGNORECASE)
_AUTHORS_SCHEME = re.compile(
    r"(?!javascript:|vbscript:|data:(?!image/(png|gif|jpeg)))[a-z][a-z0-9+.-]*:|#", re.IGNORECASE
)
# Browsers read a backslash as a slash, and skip tabs and line breaks.
_PATH = re.compile(r"/(?![\t\r\n]*[/\\])")
_ENDS_WITH_HOST = re.compile(r"[a-z][a-z0-9+.-]*://[^/?#]*\.[^/?#]*[a-z0-9]", re.IGNORECASE)
_CONTACT = re.compile(r"(mailto|tel|sms):", re.IGNORECASE)


def _whole(value: str) -> str:
    return quote(value.strip(), safe="%/:?#[]@!$&'()*+,;=")


def _path(value: str) -> str:
    """Straight after a host, a value must not be able to lengthen it."""
    return _whole(value if value[:1] in "/?#" else f"/{value}")


def _contact(value: str) -> str:
    return quote(value, safe="@+")


def _component(value: str) -> str:
    if isinstance(value, UrlEncoded) or (value.isascii() and value.isalnum()):
        return value
    return quote(value, safe="")


class Link:
    """A URL with markers in it. A value that starts it is a whole URL; one further on is a single part of it."""

    __slots__ = ("_relative", "_rest", "_start", "_trusted")

    def __init__(self, skeleton: str, paths: bool = False) -> None:
        """`paths` allows one that its author began with a slash, where there is a site for it to be relative to."""
        parts = MARKER.split(skeleton.strip())
        self._start = before = parts[0]
        self._trusted = bool(_AUTHORS_SCHEME.match(before))
        self._relative = paths and before.startswith("/")
        self._rest: list[tuple[int, Callable[[str], str], str]] = []
        for index, after in zip(parts[1::2], parts[2::2], strict=True):
            encode: Callable[[str], str] = _component
            if not before:
                encode = _whole
            elif _CONTACT.fullmatch(before):
                encode = _contact
            elif _ENDS_WITH_HOST.fullmatch(before) and not after.startswith("."):
                encode = _path
            self._rest.append((int(index), encode, after))
            before = (before + ("https://a.host" if encode is _whole else "-") + after)[:300]

    def __call__(self, values: Sequence[str]) -> str:
        """The URL, or nothing if values would give it an unsafe scheme or none, or turn a path into a host."""
        url = self._start
        for index, encode, after in self._rest:
            url += encode(values[index]) + after
        return url if self._trusted or (_PATH if self._relative else _SAFE).match(url) else ""
