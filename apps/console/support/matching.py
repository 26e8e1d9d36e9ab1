"""Works out what the text in the search box stands for."""

import re
from dataclasses import dataclass, field
from uuid import UUID

from apps.history import search
from apps.history.models import Delivery, Notification
from apps.intake.models import Refusal
from apps.recipients import search as recipients
from apps.recipients.search import PERSON, Addresses, People
from notifier import sql

MOST_PEOPLE = 20
MOST_BY_ID = 1000
"""How many messages are followed that share an event id, the start of one, or a vendor's id."""
SHORTEST_START = 3

_UUID = re.compile(r"[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}", re.IGNORECASE | re.ASCII)


@dataclass
class Match:
    people: People = field(default_factory=lambda: People([], [], True, False))
    addresses: Addresses = field(default_factory=lambda: Addresses(set(), set()))
    user_ids: set[str] = field(default_factory=set)
    as_typed: Addresses = field(default_factory=lambda: Addresses(set(), set()))
    """How a refused request may have written the address."""
    ids: set[UUID] = field(default_factory=set)
    """Of notifications and refusals."""
    deliveries: dict[UUID, UUID] = field(default_factory=dict)
    """Those that were named themselves, each with its notification."""
    cut_short: bool = False
    only_similar: bool = False
    """It is a whole address that nobody has, so the people in whose address it occurs are somebody else."""


def match(text: str) -> Match:
    addresses = recipients.addresses(text)
    people = recipients.people(text, addresses, MOST_PEOPLE)
    found = Match(people, addresses)
    if not recipients.searchable(text):
        return found
    found.only_similar = not people.exact and bool(addresses.emails or (addresses.phones and "+" in text))
    found.user_ids = {text, text.removeprefix(PERSON), *(one.pk for one in people.found if not found.only_similar)}
    if not text.startswith(PERSON):
        found.as_typed = _as_typed(text)
        with sql.batch():
            _by_ids(text, found)
    return found


def _as_typed(text: str) -> Addresses:
    """A number that was refused often lacks its country code, which is up to three digits."""
    digits = recipients.digits_of(text)
    endings = {digits[cut:] for cut in range(4) if len(digits) - cut >= 7}
    return Addresses({text.lower()}, {digits, *endings, *(f"0{ending}" for ending in endings)} - {""})


def _by_ids(text: str, found: Match) -> None:
    # An email's Message-ID holds its delivery's id, and a vendor's events may add a suffix to the id that it gave us.
    if written := _UUID.search(text):
        found.ids.add(id_ := UUID(written[0]))
        found.deliveries.update(Delivery.objects.filter(pk=id_).values_list("pk", "notification"))
    if not (found.people.exact and found.addresses.keys):
        found.deliveries |= search.by_vendor_id(text, MOST_BY_ID)
        if "." in text and not found.deliveries and not found.addresses.keys:
            found.deliveries |= search.by_vendor_id(text.partition(".")[0], MOST_BY_ID)
    starts = len(text) >= SHORTEST_START and not found.people.exact
    for model in (Notification, Refusal):
        for longer in {False, starts}:
            ids = search.by_event(model, text, MOST_BY_ID + 1, longer=longer)
            found.ids.update(ids[:MOST_BY_ID])
            found.cut_short |= len(ids) > MOST_BY_ID
