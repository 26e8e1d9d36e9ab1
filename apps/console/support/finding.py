"""Chooses a page of results, newest first. A page takes a bounded amount of work, however much history there is."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from apps.catalog import versions
from apps.console.support.matching import Match
from apps.delivery.models import Waiting
from apps.history import listing, search
from apps.history.filters import Filters
from apps.history.ids import first_id_at, time_of
from apps.history.models import Delivery, DigestItem, Notification
from apps.intake.models import Refusal
from notifier import sql

PAGE = 25
REFUSED = "refused"
"""A status among the filters, though no delivery has it."""
LOOKED_AT = 500
"""How many requests one page looks through for a filter that no index serves."""
_CLOCKS_DIFFER = timedelta(hours=1)


class Hit(NamedTuple):
    request_id: UUID | None
    """A notification or a refusal. Without it, the delivery stands for itself."""
    delivery_id: UUID | None = None


class Page(NamedTuple):
    hits: list[Hit]
    older: UUID | None
    """The `high` of the next page."""


def browse(filters: Filters) -> Page:
    if filters.status != REFUSED:
        ids, older = listing.newest(filters, PAGE)
        return Page([Hit(None, id_) for id_ in ids], older)
    refusals = Refusal.objects.filter(pk__gte=filters.low, pk__lt=filters.high).order_by("-pk")
    with sql.batch():
        return _page(list(refusals.values_list("pk", flat=True)[: LOOKED_AT + 1]), filters, PAGE, LOOKED_AT, {})


def find(match: Match, filters: Filters, size: int | None = None) -> Page:
    size = size or PAGE
    most = LOOKED_AT if filters.lookups else size
    emails, phones = match.addresses
    with sql.batch():
        ids = {
            *search.of_people(match.user_ids, filters, most + 1),
            *search.given_to(emails, phones, filters, most + 1),
            *search.newest_with(Refusal, "user_id", match.user_ids, filters, most + 1),
            *search.newest_with(Refusal, "email", emails | match.as_typed.emails, filters, most + 1),
            *search.newest_with(Refusal, "phone", phones | match.as_typed.phones, filters, most + 1),
            *match.ids,
        }
        named = {delivery: owner for delivery, owner in match.deliveries.items() if owner not in ids}
        in_range = (id_ for id_ in ids.union(named.values()) if filters.low <= id_ < filters.high)
        return _page(sorted(in_range, reverse=True), filters, size, most, named)


def _page(ids: Sequence[UUID], filters: Filters, size: int, most: int, named: dict[UUID, UUID]) -> Page:
    """Of a notification that was found through `named` deliveries, only those are shown."""
    hits: defaultdict[UUID | None, list[Hit]] = defaultdict(list)
    owners = set(named.values())
    for hit in _hits(ids[:most], filters):
        if hit.request_id not in owners or hit.delivery_id in named:
            hits[hit.request_id].append(hit)
    found = [id_ for id_ in ids[:most] if id_ in hits]
    older = found[size - 1] if len(found) > size else ids[most - 1] if len(ids) > most else None
    # A digest is one message, however many of its events were found. The newest stands for it.
    shown: dict[UUID | None, Hit] = {}
    for hit in (hit for id_ in found[:size] for hit in hits[id_]):
        shown.setdefault(hit.delivery_id or hit.request_id, hit)
    return Page(list(shown.values()), older)


def _hits(ids: Sequence[UUID], filters: Filters) -> Iterator[Hit]:
    if filters.status in ("", REFUSED) and not filters.campaign_id:
        refusals = Refusal.objects.filter(pk__in=ids)
        if filters.template:
            names = [name for template in versions.load(filters.version_ids or ()).values() for name in template.names]
            refusals = refusals.filter(template__in=[filters.template, *names])
        yield from map(Hit, refusals.values_list("pk", flat=True))
    if filters.status != REFUSED:
        wanted = Notification.objects.filter(pk__in=ids, **replace(filters, channel="", status="").lookups)
        if notifications := list(wanted.values_list("pk", flat=True)):
            yield from _of_notifications(notifications, filters)


def _of_notifications(ids: list[UUID], filters: Filters) -> Iterator[Hit]:
    """An event that was gathered into a digest or a summary shows that message's deliveries."""
    events: defaultdict[UUID, list[UUID]] = defaultdict(list, {id_: [id_] for id_ in ids})
    whole = {id_: id_ for id_ in ids}
    for id_, digest, channel in DigestItem.objects.filter(notification__in=ids).values_list(
        "notification", "digest", "channel"
    ):
        events[digest].append(id_)
        if not channel:
            whole[id_] = digest
    # Before the deliveries, so that one which is planned meanwhile is not missed by both.
    waiting = set(Waiting.objects.filter(pk__in=set(whole.values())).values_list("pk", flat=True))
    deliveries = Delivery.objects.filter(
        notification__in=list(events),
        pk__gte=first_id_at(time_of(min(ids)) - _CLOCKS_DIFFER),
        **Filters(filters.channel, filters.status).lookups,
    )
    for delivery, owner in sorted(deliveries.values_list("pk", "notification")):
        waiting.discard(owner)
        yield from (Hit(id_, delivery) for id_ in events[owner])
    if filters.status in ("", "queued"):
        yield from map(Hit, _on_channel([id_ for id_ in ids if whole[id_] in waiting], filters.channel))


def _on_channel(unplanned: Collection[UUID], channel: str) -> Collection[UUID]:
    if not (channel and unplanned):
        return unplanned
    from apps.routing import plans  # Every process loads the admin, and few need this.

    return [UUID(request.id) for request in plans.load(list(map(str, unplanned))) if channel in request.channels]
