"""The mix of notifications. Each goes to an address of its own, so the sandbox's count for that says all."""

from dataclasses import dataclass
from random import Random
from typing import Any

import orjson
from django.db import connection

from apps.recipients.models import Device, Recipient
from benchmarks.audience import Channel, audience, zone_where_it_is
from benchmarks.product import Template

RATED = "apns"
"""The type of the provider that has a `rate`. A provider of its own, because little reaches it while Redis is down."""
ROUTES: dict[str, tuple[Channel, int]] = {
    "fcm": ("push", 66),
    RATED: ("push", 3),
    "email": ("email", 26),
    "sms": ("sms", 5),
}
KINDS = {
    ("transactional", "critical"): 10,
    ("transactional", "high"): 20,
    ("transactional", "normal"): 20,
    ("transactional", "low"): 10,
    ("marketing", "normal"): 10,
    ("marketing", "low"): 30,
}
_CONTENT: dict[Channel, dict[str, str]] = {
    "push": {"title": "For {{ name }}", "body": "Your code is {{ code }}."},
    "email": {"subject": "For {{ name }}", "html": "<p>Your code is {{ code }}.</p>"},
    "sms": {"body": "Your code is {{ code }}."},
}


@dataclass(frozen=True, slots=True)
class Message:
    user_id: str
    address: str
    channel: Channel
    kind: str
    priority: str
    rated: bool = False

    @property
    def request(self) -> dict[str, Any]:
        return {
            "template_id": _template(self.channel, self.kind, self.priority).id,
            "user_id": self.user_id,
            "template_params": {"code": self.user_id},
            "event_id": f"event-{self.user_id}",
        }


def prepare(count: int, seed: int) -> list[Message]:
    """Publishes the templates, and stores a person for each message."""
    for channel in _CONTENT:
        for kind, priority in KINDS:
            _template(channel, kind, priority).publish()
    dice, messages = Random(seed), []
    routes = dice.choices(list(ROUTES), [weight for _, weight in ROUTES.values()], k=count)
    for route, (kind, priority) in zip(routes, dice.choices(list(KINDS), list(KINDS.values()), k=count), strict=True):
        channel = ROUTES[route][0]
        [person] = audience(channel, 1)
        address = f"{int(person.code):064x}" if route == RATED else person.address
        messages.append(Message(person.user_id, address, channel, kind, priority, route == RATED))
    _store(messages)
    return messages


def offers(channel: Channel, count: int) -> list[Message]:
    """More people, for a campaign."""
    messages = [Message(p.user_id, p.address, channel, "marketing", "low") for p in audience(channel, count)]
    _store(messages)
    return messages


def _template(channel: Channel, kind: str, priority: str) -> Template:
    return Template(f"{channel}_{kind}_{priority}", channel, kind, priority, _CONTENT[channel])


def _store(messages: list[Message]) -> None:
    people, devices = Recipient._meta.db_table, Device._meta.db_table
    opted_in = orjson.dumps({"categories": {"marketing": {"sms": True}}}).decode()
    noon = zone_where_it_is(12)  # Marketing texts wait for the day.
    with connection.cursor() as cursor:
        with cursor.copy(
            f"COPY {people} (user_id, name, email, email_key, phone, preferences, timezone) FROM STDIN"
        ) as copy:
            for message in messages:
                email, phone = (message.address if message.channel == channel else "" for channel in ("email", "sms"))
                copy.write_row((message.user_id, "Ada", email, email, phone, opted_in, noon))
        with cursor.copy(f"COPY {devices} (user_id, platform, token) FROM STDIN") as copy:
            for message in messages:
                if message.channel == "push":
                    copy.write_row((message.user_id, RATED if message.rated else "fcm", message.address))
        cursor.execute(f"ANALYZE {people}, {devices}")
