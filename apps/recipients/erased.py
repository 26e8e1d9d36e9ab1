"""What outlasts erasure: a person's opt-outs, and the blocks of their addresses, each under a keyed hash.

A trigger gives the opt-outs back to whoever is next created with that user id.
"""

from collections.abc import Collection, Mapping
from typing import Any

import orjson
from django.db.models import Q

from apps.recipients.models import ErasedAddress, FormerAddress, KeptOptOuts, Recipient
from notifier import sql

PREFIX = "erased:"
HASH = "notifier_hash((SELECT key FROM notifier_recipients_link_key), {})".format

_WANTED = "json_array_elements_text(%(wanted)s::json) AS wanted(name)"
_HASHES = f"SELECT name, {HASH('name')} FROM {_WANTED}"
_ERASED = f"""
    SELECT name, digest FROM {_WANTED},
    LATERAL (SELECT digest FROM notifier_recipients_erasedaddress WHERE digest = {HASH("name")} OFFSET 0) erased
"""
_OPT_OUTS = f"""
    SELECT name, preferences::text FROM {_WANTED},
    LATERAL (SELECT preferences FROM notifier_recipients_keptoptouts WHERE digest = {HASH("name")} OFFSET 0) kept
"""
# Of two blocks for one reason, one that stands wins. The detail goes, since a provider's words may quote the address.
_HIDE_BLOCKS = f"""
    WITH plain AS (DELETE FROM notifier_recipients_block WHERE address_key = ANY(%(keys)s::text[]) RETURNING *)
    INSERT INTO notifier_recipients_block AS known (address_key, reason, detail, created_at, lifted_at)
    SELECT {HASH("address_key")}, reason, '', created_at, lifted_at FROM plain
    ON CONFLICT (address_key, reason) DO UPDATE SET created_at = excluded.created_at, lifted_at = excluded.lifted_at
    WHERE known.lifted_at IS NOT NULL
"""


def restrictions(preferences: Mapping[str, Any]) -> dict[str, Any]:
    """The choices that say no."""
    categories = {
        key: off
        for key, channels in preferences.get("categories", {}).items()
        if (off := {channel: on for channel, on in channels.items() if not on})
    }
    kept = {
        "opted_out": preferences.get("opted_out"),
        "muted_templates": preferences.get("muted_templates"),
        "categories": categories,
        "hourly_caps": {channel: most for channel, most in preferences.get("hourly_caps", {}).items() if not most},
    }
    return {name: value for name, value in kept.items() if value}


def remove(recipient: Recipient) -> None:
    """Delete a locked recipient, with their devices, topics, location and former addresses, and keep their opt-outs."""
    if kept := restrictions(recipient.preferences):
        [digest] = _hashes([recipient.pk])
        KeptOptOuts.objects.update_or_create(digest=digest, defaults={"preferences": kept})
    Recipient.objects.filter(pk=recipient.pk).delete()


def opt_outs(user_ids: Collection[str]) -> dict[str, dict[str, Any]]:
    """Those that are kept for these people."""
    rows = sql.run(_OPT_OUTS, {"wanted": sql.as_json(list(user_ids))}) if user_ids else []
    return {user_id: orjson.loads(kept) for user_id, kept in rows}


def stand_in(user_id: str) -> Recipient:
    """An unsaved recipient for an id that nobody has."""
    return Recipient(pk=user_id, preferences=opt_outs([user_id]).get(user_id, {}))


def hide(keys: Collection[str]) -> None:
    """Put the blocks of these addresses under their hashes, and those that late receipts may yet bring."""
    marks = [ErasedAddress(digest=digest) for digest in sorted(_hashes(keys))]
    ErasedAddress.objects.bulk_create(
        marks, update_conflicts=True, unique_fields=["digest"], update_fields=["erased_at"]
    )
    sql.run(_HIDE_BLOCKS, {"keys": list(keys)})


def hidden(keys: Collection[str]) -> dict[str, str]:
    """The hash of each of these addresses that has ever been erased, whoever has it now."""
    return dict(sql.run(_ERASED, {"wanted": sql.as_json(list(keys))})) if keys else {}


def filed_under(keys: Collection[str]) -> dict[str, str]:
    """What a new block of each address is stored under: its hash if it was erased and nobody has it now."""
    hashes = hidden(keys)
    return {key: key for key in keys} | {key: hashes[key] for key in unclaimed(hashes)}


def unclaimed(keys: Collection[str], but_by: str = "") -> set[str]:
    """Those of these addresses that no recipient has."""
    keys = set(keys) - {""}
    having = (Q(email_key__in=keys) & ~Q(email_key="")) | (Q(phone__in=keys) & ~Q(phone=""))
    others = Recipient.objects.filter(having).exclude(pk=but_by).values_list("email_key", "phone").distinct()
    return keys - {key for pair in others for key in pair}


def never_claimed(keys: Collection[str], but_by: str = "") -> set[str]:
    """Those that no recipient has or had."""
    passed_on = FormerAddress.objects.filter(address_key__in=keys).exclude(user_id=but_by)
    return unclaimed(keys, but_by) - set(passed_on.values_list("address_key", flat=True))


def _hashes(names: Collection[str]) -> list[str]:
    return [digest for _, digest in sql.run(_HASHES, {"wanted": sql.as_json(list(names))})]
