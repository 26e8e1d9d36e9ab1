"""What rendering produces, and providers send."""

from dataclasses import dataclass


@dataclass(slots=True, frozen=True)
class Part:
    """An email body: fixed `pieces`, with one of `values` between each two, already escaped for where it lands.

    Emails that took the same path through a template have equal pieces, so a provider can send those once for many.
    """

    pieces: tuple[str, ...]
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = [""] * (2 * len(self.pieces) - 1)
        parts[::2], parts[1::2] = self.pieces, self.values
        return "".join(parts)


@dataclass(slots=True, frozen=True)
class Mailbox:
    address: str
    name: str = ""


@dataclass(slots=True, frozen=True)
class Email:
    subject: str
    """One line, never empty."""
    html: Part
    text: Part
    sender: Mailbox | None = None
    """None means the provider's own `from`."""
    reply_to: Mailbox | None = None


@dataclass(slots=True)
class Sms:
    body: str


@dataclass(slots=True)
class Push:
    title: str
    body: str
    url: str
    data: dict[str, str]


Content = Email | Sms | Push
