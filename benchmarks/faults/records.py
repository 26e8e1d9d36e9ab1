"""Brings together the callers' record, the sandbox's ledger and Notifier's history."""

from collections.abc import Sequence

from apps.history.models import Delivery, Event
from benchmarks.faults.callers import Call
from benchmarks.faults.rig import Rig
from benchmarks.faults.verdict import Line, Story


def gather(rig: Rig, calls: Sequence[Call]) -> tuple[list[Story], list[str]]:
    """A story for each accepted message, and the other addresses at which something arrived."""
    sandbox, messages = rig.bench.sandbox, {message.user_id: message for message in rig.messages}
    stories = {id_: Story(messages[user], call.ended) for call in calls for user, id_ in call.accepted.items()}
    stories |= {id_: Story(message, since) for id_, message, since in rig.campaigns.members()}
    arrivals, repeats = sandbox.arrivals(), sandbox.repeats()
    receipts = sandbox.evidence_times(list(repeats))
    for story in stories.values():
        if seen := arrivals.pop(address := story.message.address, None):
            story.arrivals = sorted(at for _, at in repeats[address]) if seen[0] > 1 else [seen[1]]
            story.receipt_at = receipts.get(address)

    by_delivery = {}
    for id_, notification, status, reason in Delivery.objects.values_list("id", "notification_id", "status", "reason"):
        if found := stories.get(str(notification)):
            by_delivery[id_], found.status, found.reason = found, status, reason
    vendors = {table["name"]: vendor for vendor, table in sandbox.tables.items()}
    for id_, at, kind, provider in Event.objects.order_by("at").values_list("delivery_id", "at", "kind", "provider"):
        if id_ in by_delivery:
            by_delivery[id_].timeline.append(Line(at.timestamp(), kind, vendors.get(provider, "")))
    return list(stories.values()), list(arrivals)
