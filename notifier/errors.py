"""The errors that callers see."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from notifier.results import Accepted


class Problem(NamedTuple):
    field: str
    """A dotted path such as `recipient.email`; empty when the input is wrong as a whole."""
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class NotifierError(Exception):
    """The base of every error that Notifier raises on purpose."""

    results: Sequence["Accepted | NotifierError"] = ()
    """Only from `Client.notify_many`: the answer to each request that got one, in order."""


class Invalid(NotifierError, ValueError):
    """Some input was refused, and nothing was stored. `problems` names each field at fault."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "; ".join(map(str, self.problems))

    @property
    def field(self) -> str:
        """The first field at fault."""
        return self.problems[0].field


class InvalidNotification(Invalid):
    """A send request was refused."""


class TooLarge(InvalidNotification):
    """A request is past a size limit."""


class Conflict(NotifierError):
    """The `event_id` was already used for this user, with another template or other params."""


class NotFound(NotifierError, LookupError):
    """Nothing has that id."""


class Denied(NotifierError):
    """Over HTTP: the API key is unknown or revoked, or lacks a scope."""


class Unavailable(NotifierError):
    """Over HTTP: no usable answer came, so the call may or may not have taken effect."""

    event_ids: Sequence[str] = ()
    """Those of the sends in doubt. Sending again with them is safe."""


def in_batch(error: Invalid | Conflict, index: int) -> Invalid | Conflict:
    """The same error, naming its request's place."""
    place = f"notifications.{index}"
    if isinstance(error, Conflict):
        return Conflict(f"{place}.{error}")
    return type(error)(*(Problem(dotted((place, field)), message) for field, message in error.problems))


def dotted(path: Iterable[str | int]) -> str:
    """Name a nested field. Keys come from callers, so they are cut short, and escaped if unprintable."""
    names = (str(part)[:255] for part in path if part != "")
    return ".".join(name if name.isprintable() else ascii(name)[1:-1] for name in names)
