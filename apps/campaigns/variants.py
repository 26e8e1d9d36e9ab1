"""Who gets which variant."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import accumulate
from uuid import UUID


def split(user_ids: Iterable[str], weights: Sequence[int], seed: UUID) -> list[list[str]]:
    """The people of each variant. A person's depends on nothing but their id, the weights and the seed."""
    if len(weights) == 1:
        return [list(user_ids)]
    bounds, key = list(accumulate(weights)), seed.bytes
    groups: list[list[str]] = [[] for _ in weights]
    for user_id in user_ids:
        draw = int.from_bytes(blake2b(user_id.encode(), digest_size=8, key=key).digest())
        groups[bisect(bounds, draw * bounds[-1] >> 64)].append(user_id)
    return groups
