"""Removes what is filed under a person's id or addresses, apart from their messages."""

from collections.abc import Collection
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.catalog.models import Tester
from apps.delivery import waiting
from apps.delivery.models import Usage
from apps.intake.models import Refusal
from apps.operations.erasure import turns
from apps.operations.webhooks.models import WebhookCall
from apps.receipts import parcels
from apps.recipients import erased
from apps.recipients.models import ConsentChange, Recipient, Reply, StaffAction
from notifier import sql

CHUNK = 2000

_PARCELS = """
    SELECT id::text FROM notifier_receipts_parcel WHERE EXISTS (
        SELECT FROM json_array_elements(receipts::json) receipt
        WHERE lower(receipt ->> 'address') = ANY(%(keys)s::text[]))
"""
_CALLS = """
    DELETE FROM notifier_operations_webhookcall
    WHERE user_id IS NULL AND body::json #>> '{data,address}' = ANY(%(keys)s::text[])
"""
# The line stays, since it is also the record of what a member of staff did.
_TESTS_LOGGED = r"""
    UPDATE django_admin_log SET change_message = split_part(change_message, ') to ', 1) || ') to somebody since erased.'
    WHERE starts_with(change_message, 'Sent a test (') AND (
        substring(change_message FROM '^[^)]*\) to the user (.*)\.$') = %(user_id)s
        OR lower(substring(change_message FROM '^[^)]*\) to (.*)\.$')) = ANY(%(keys)s::text[]))
"""


def of_person(user_id: str) -> None:
    for model in (ConsentChange, StaffAction, Refusal, Usage, WebhookCall):
        while turns.take(_delete_some, model.objects.filter(user_id=user_id)) == CHUNK:
            pass
    turns.take(Tester.objects.filter(user_id=user_id).update, user_id="")
    turns.take(sql.run, _TESTS_LOGGED, {"user_id": user_id, "keys": []})


def of_addresses(user_id: str, keys: Collection[str]) -> None:
    """In the caller's transaction. Nobody else may have these addresses."""
    if not keys:
        return
    params = {"keys": list(keys), "user_id": user_id}
    _apply_receipts(params)
    erased.hide(keys)
    for model in (ConsentChange, StaffAction, Reply):
        model.objects.filter(address_key__in=keys).delete()
    refusals_at(keys).delete()
    Tester.objects.filter(phone__in=keys).update(phone="")
    sql.run(_CALLS, params)
    sql.run(_TESTS_LOGGED, params)


def refusals_at(keys: Collection[str]) -> QuerySet[Refusal]:
    """Those that name one of these addresses, and no known person."""
    known = Exists(Recipient.objects.filter(pk=OuterRef("user_id")))
    return Refusal.objects.filter(Q(email__in=keys) | Q(phone__in=keys), ~known)


def _apply_receipts(params: dict[str, Any]) -> None:
    """Early, instead of dropping them: one may be a complaint, and its parcel holds other people's too."""
    if ids := [id_ for (id_,) in sql.run(_PARCELS, params)]:
        from apps.receipts.applier import apply  # It loads the providers' code, which a web process seldom needs.

        waiting.remove(ids)
        apply(parcels.take(ids))


def _delete_some(rows: QuerySet[Any]) -> int:
    return rows.filter(pk__in=list(rows.values_list("pk", flat=True)[:CHUNK])).delete()[0]
