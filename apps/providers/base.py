"""What an adapter is: it turns messages into requests, and each reply into an outcome."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, ClassVar, Generic, TypeVar

from pydantic import Field, PositiveFloat

from apps.catalog.rendered import Content
from apps.providers.receipts import Call, Inbound, Receipt, Unverified
from notifier.findings import Finding
from notifier.validation import Input, Name
from notifier.vocabulary import Channel, Platform, Priority

C_co = TypeVar("C_co", bound=Content, covariant=True)
C = TypeVar("C", bound=Content)


@dataclass(slots=True, frozen=True)
class Attachment:
    filename: str
    content_type: str
    content: bytes


@dataclass(slots=True)
class Message(Generic[C_co]):
    id: str
    """The delivery's id, a UUID. It is the same on every attempt."""
    address: str
    """An email address, an E.164 number or a device token."""
    content: C_co
    priority: Priority
    expires_at: float
    """Seconds since the epoch."""
    name: str = ""
    """The recipient's name, as the caller gave it."""
    collapse_key: str | None = None
    """Messages to one device with the same key replace each other. At most 32 URL-safe base64 characters."""
    attachments: Sequence[Attachment] = ()
    headers: Mapping[str, str] | None = None
    """Extra email headers, in printable ASCII."""
    has_secret: bool = False
    """If so, its links must not pass through a vendor's click tracking."""
    keys: Mapping[str, str] | None = None
    """A Web Push subscription's `p256dh` and `auth`."""


class Result(Enum):
    ACCEPTED = "accepted"
    RETRY = "retry"
    """Surely not accepted, and worth another try."""
    THROTTLED = "throttled"
    """Not accepted; wait for `retry_after`."""
    BAD_ADDRESS = "bad_address"
    BAD_MESSAGE = "bad_message"
    BAD_CREDENTIALS = "bad_credentials"
    """Our key, account or sender is at fault, not the message."""
    UNKNOWN = "unknown"
    """It may have been accepted: a retry can repeat it."""

    __hash__ = object.__hash__  # Enum's own is written in Python, and every message's result is counted.


@dataclass(slots=True)
class Outcome:
    result: Result
    detail: str = ""
    """A sentence for support. Empty when accepted."""
    provider_id: str = ""
    """The vendor's id for the message."""
    retry_after: float | None = None
    reply: str = ""
    """The start of the vendor's own answer, when it is not an acceptance."""
    isolated: bool = False
    """The trouble concerns this address alone, so it neither counts against the provider nor slows other messages."""
    stopped: bool = False
    """For BAD_ADDRESS: the number works, but has replied STOP."""
    dead_since: float | None = None
    """For BAD_ADDRESS: since when, if the vendor says. A device that was registered later is kept."""


class Settings(Input):
    """One `[[providers]]` table. An adapter's own settings extend it."""

    name: Name
    type: Name
    rate: PositiveFloat | None = None
    timeout: Annotated[float, Field(gt=0, le=600)] = 10


class Provider(ABC, Generic[C]):
    """One configured account. Making one does no network I/O; `send` and `close` run on one event loop."""

    channel: ClassVar[Channel]
    platform: ClassVar[Platform | None] = None
    """For push: the kind of device that it reaches."""
    settings_class: ClassVar[type[Settings]] = Settings
    concurrency: int = 100
    """How many requests one lane of one worker may have open."""
    batch_size: int = 1
    """The most messages that one request carries."""
    gives_receipts: bool = False
    """Whether, as it is set up, the vendor calls our webhook about every message that it accepts."""
    lists_messages: bool = False
    """Whether it implements `look_up`."""

    def __init__(self, settings: Settings) -> None:
        self.name = settings.name
        self.settings = settings

    def group(self, messages: Sequence[Message[C]]) -> Iterable[Sequence[Message[C]]]:
        """Split messages into those that can share a request."""
        return (messages[start : start + self.batch_size] for start in range(0, len(messages), self.batch_size))

    @abstractmethod
    async def send(self, messages: Sequence[Message[C]]) -> Sequence[Outcome]:
        """Send one group and answer one outcome for each message, in order.

        It ends within the time-out, raises nothing, and never repeats a request that may have been accepted.
        """

    async def look_up(self, message: Message[C], since: float) -> Sequence[str] | None:
        """The vendor's ids, oldest first, of all messages just like this one that it has accepted since then.

        None if it cannot tell for certain. It ends within the time-out, and raises nothing.
        """
        return None

    def read_receipts(self, call: Call) -> Sequence[Receipt]:
        """Verify and read a call to /webhooks/NAME, on a web server's thread. Skip events that cannot be read."""
        raise Unverified("This provider takes no receipts.")

    def read_inbound(self, call: Call) -> Inbound | None:
        """Verify and read a call to /webhooks/NAME/inbound."""
        raise Unverified("This provider takes no replies.")

    def answer_inbound(self, asked_for_help: bool) -> tuple[str, bytes]:
        """The content type and body that answer such a call."""
        return "text/plain", b""

    async def check(self) -> Sequence[Finding]:
        """For `notifier doctor`: try the credentials, sending nothing to anybody, and report on the set-up."""
        return ()

    async def close(self) -> None:
        """Let go of connections."""
