"""Time-ordered ids: version 7 UUIDs, handled as strings because UUID objects cost more than a row does."""

import hashlib
import secrets
import time
from datetime import UTC, datetime
from uuid import UUID


def new_ids(count: int) -> list[str]:
    """Ids that ascend. The twelve bits after the milliseconds refine the time, so later calls sort later."""
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    random = secrets.randbits(61)
    stamp = f"{milliseconds:012x}"
    prefix = f"{stamp[:8]}-{stamp[8:]}-7{nanoseconds * 4096 // 1_000_000:03x}-{0x8000 | random >> 47:04x}-"
    first = random & (2**47 - 1)
    return [f"{prefix}{serial:012x}" for serial in range(first, first + count)]


def first_id_at(moment: datetime) -> UUID:
    """Every id made at or after this moment sorts at or after this one."""
    return UUID(int=int(moment.timestamp() * 1000) << 80)


def time_of(id_: UUID) -> datetime:
    return datetime.fromtimestamp((id_.int >> 80) / 1000, UTC)


def seconds_of(id_: str) -> float:
    """Since the epoch."""
    return int(id_[:8] + id_[9:13], 16) / 1000


def id_beside(id_: str, key: str) -> str:
    """An id of the same millisecond, and so of the same partition, that depends on nothing but this id and this key."""
    return str(UUID(id_[:13] + hashlib.blake2b(f"{id_}{key}".encode(), digest_size=10).hexdigest()))
