"""Which deliveries a notification becomes."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from apps.catalog import versions
from apps.catalog.definition import Definition
from apps.delivery import chains
from apps.history import status
from apps.history.status import State
from apps.history.writing import NewDelivery
from apps.providers.base import Provider
from apps.recipients import consent, people
from apps.recipients.consent import Candidate, Verdict
from apps.recipients.people import Address, Facts, Person
from notifier import sql
from notifier.conf import conf
from notifier.vocabulary import CHANNEL_NAMES, Channel, Platform, Priority

Route = tuple[Channel, Platform | None]
_NOWHERE = (Address(""),)

_LOAD = """
    SELECT version_id, overrides::text, id::text, user_id, priority, collapse_key, gathered IS NOT NULL,
           campaign_id::text
    FROM notifier_history_notification WHERE id = ANY(%(ids)s::uuid[])
"""


@dataclass(slots=True)
class Request:
    template: Definition
    own: dict[str, Any]
    """What it says in place of its template or its recipient."""
    id: str
    user_id: str
    priority: Priority
    collapse_key: str | None
    is_digest: bool
    campaign_id: str | None = None

    @property
    def channels(self) -> Sequence[Channel]:
        chosen: Sequence[Channel] = self.own.get("channels", self.template.channels)
        if self.template.fallback:
            chain = [step.channel for step in self.template.fallback]
            return sorted(chosen, key=lambda channel: chain.index(channel) if channel in chain else -1)
        return chosen

    def candidates(self, person: Person, channel: Channel) -> Iterator[tuple[Candidate, Platform | None]]:
        given = self.own.get("to", {}).get(channel)
        category = self.own.get("category", self.template.category)
        for to in [Address(given)] if given else person.addresses(channel) or _NOWHERE:
            yield (
                Candidate(
                    person, self.template, category, self.priority, channel, to.value, self.id, self.collapse_key
                ),
                to.platform,
            )


def routes_of(providers: Iterable[Provider[Any]]) -> set[Route]:
    return {("in_app", None), *((provider.channel, provider.platform) for provider in providers)}


def load(ids: Collection[str]) -> list[Request]:
    rows = sql.run(_LOAD, {"ids": sql.id_array(ids)}, prepare=True)
    templates = versions.load({row[0] for row in rows})
    return [Request(templates[row[0]], orjson.loads(row[1]) if row[1] else {}, *row[2:]) for row in rows]


def facts_for(requests: Sequence[Request]) -> Facts:
    return people.load(
        (request.user_id for request in requests),
        (channel for request in requests for channel in request.channels),
        (address for request in requests if request.own for address in request.own.get("to", {}).values()),
    )


def plan(request: Request, facts: Facts, routes: Collection[Route]) -> list[NewDelivery]:
    """One delivery for each channel and device: queued, or suppressed with the rule that decided."""
    person, template = facts.people[request.user_id], request.template
    values = sql.as_json(template.recipient_values(person.name, person.attributes))
    steps = {step.channel: index for index, step in enumerate(template.fallback)} if template.fallback else None
    deliveries: list[NewDelivery] = []
    for channel in request.channels:
        step = steps.get(channel, 0) if steps else None
        waits = bool(step) and not chains.all_failed([delivery.status for delivery in deliveries])
        for candidate, platform in request.candidates(person, channel):
            verdict = consent.decide(candidate, facts, None)
            if verdict is None and (channel, platform) not in routes:
                verdict = Verdict("no_provider", f"No provider is set up for {platform or CHANNEL_NAMES[channel]}.")
            if verdict:
                state, detail = status.suppressed(verdict.reason), verdict.detail
            else:
                state, detail = (status.queued(chains.HELD), chains.WAITING) if waits else (status.QUEUED, "")
            deliveries.append(
                _delivery(request, person, channel, candidate.address, platform, values, state, detail, step)
            )
    return deliveries


def unplanned(request: Request, state: State, detail: str) -> list[NewDelivery]:
    """The record of a notification that ends before it has addresses."""
    nobody = Person(request.user_id)
    return [_delivery(request, nobody, channel, "", None, "{}", state, detail, None) for channel in request.channels]


def _delivery(
    request: Request,
    person: Person,
    channel: Channel,
    address: str,
    platform: Platform | None,
    values: str,
    state: State,
    detail: str,
    step: int | None,
) -> NewDelivery:
    return NewDelivery(
        request.id,
        request.user_id,
        request.template.version_id,
        channel,
        request.priority,
        address,
        platform,
        request.own.get("locale") or person.locale,
        person.timezone or conf().default_timezone.key,
        values,
        state.status,
        state.reason,
        state.rank,
        detail,
        step,
        request.campaign_id,
    )
