"""Erases one person beside running workers. Every step can be repeated, and none makes a worker wait for long."""

from functools import partial

from django.db import transaction

from apps.inbox import removing
from apps.intake import refusals
from apps.operations.erasure import audiences, messages, records, turns
from apps.recipients import erased, profiles
from apps.recipients.models import Recipient


def erase_on_commit(user_id: object) -> None:
    """At once, or after the caller's transaction, which would otherwise hold every lock until it ends."""
    transaction.on_commit(partial(erase, profiles.user_id(user_id)))


def erase(user_id: str) -> None:
    refusals.flush()
    keys = erased.unclaimed(profiles.address_keys(user_id), but_by=user_id)
    # The recipient goes after the rest: their opt-outs hold until then, and a second try needs their addresses.
    _sweep(user_id, keys)
    keys |= turns.take(_remove_recipient, user_id)
    # Workers that had read of the person by then may have written more.
    turns.wait_for_workers()
    _sweep(user_id, keys)


def _sweep(user_id: str, keys: set[str]) -> None:
    turns.take(audiences.leave_imports, user_id, keys)
    turns.take(audiences.leave_campaigns, user_id)
    turns.take(records.of_addresses, user_id, keys)
    messages.remove(user_id)
    removing.of_users([user_id])
    turns.wait_for_workers()
    records.of_person(user_id)


def _remove_recipient(user_id: str) -> set[str]:
    """Returns their addresses, which may have changed since erasure began."""
    if not (recipient := Recipient.objects.select_for_update().filter(pk=user_id).first()):
        return set()
    keys = erased.unclaimed(profiles.address_keys(user_id), but_by=user_id)
    erased.remove(recipient)
    records.of_addresses(user_id, keys)
    return keys
