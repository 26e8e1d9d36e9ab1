"""The statements of the waiting room."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple

from notifier import sql


@dataclass(slots=True)
class Claim:
    id: str
    due_at: float = 0
    lease: int | None = None
    """Not None means that the lease ran out before a result was stored."""
    provider: str | None = None
    tries: int = 0
    attempts: int = 0
    doubts: int = 0
    secrets: str | None = None
    overdue: bool = False
    tried_at: float | None = None
    doubted_at: float | None = None

    def again(self, lease: int | None, wait: float) -> "Move":
        """The move that keeps its counts, and leaves it free to go to any provider."""
        return Move(self.id, lease, wait, None, self.tries, self.attempts, self.doubts)


@dataclass
class Entry:
    id: str
    track: str
    secrets: str | None = None
    wait: float = 0
    held_by: str | None = None


@dataclass
class Move:
    """Puts work back to wait or, without `wait`, ends it."""

    id: str
    lease: int | None
    """The move is made only if the row still has this lease."""
    wait: float | None = None
    provider: str | None = None
    tries: int = 0
    attempts: int = 0
    doubts: int = 0
    held_by: str | None = None
    doubted_at: float | None = None


class Unfinished(NamedTuple):
    leased: bool
    tried_at: float | None


# The floor spares a claim from walking over finished rows, which pile up while any transaction holds a snapshot.
_CLAIM = """
    SELECT id::text, date_part('epoch', due_at), lease, provider, tries, attempts, doubts, secrets, overdue,
           date_part('epoch', tried_at), date_part('epoch', doubted_at)
    FROM notifier_delivery_waiting
    WHERE track = %(track)s AND due_at >= to_timestamp(%(floor)s) AND due_at <= statement_timestamp()
    ORDER BY due_at LIMIT %(limit)s FOR UPDATE SKIP LOCKED
"""
_FIRST_DUE = """
    SELECT wanted.key, date_part('epoch', first.due_at)
    FROM json_each_text(%(floors)s::json) wanted, LATERAL (
        SELECT due_at FROM notifier_delivery_waiting
        WHERE track = wanted.key AND due_at >= to_timestamp(wanted.value::float8) AND due_at <= statement_timestamp()
        ORDER BY due_at LIMIT 1
    ) first
"""
_ADD = """
    INSERT INTO notifier_delivery_waiting (id, track, secrets, held_by, due_at)
    SELECT id, track, secrets, held_by, clock_timestamp() + make_interval(secs => wait)
    FROM json_to_recordset(%(rows)s::json) AS entry(id uuid, track text, secrets text, wait float8, held_by text)
"""
_REMOVE = "DELETE FROM notifier_delivery_waiting WHERE id = ANY(%(ids)s::uuid[])"
_FINISH = f"{_REMOVE} AND lease = ANY(%(leases)s::bigint[]) RETURNING id::text"
_LOCK = """
    SELECT id::text, lease IS NOT NULL, date_part('epoch', tried_at)
    FROM notifier_delivery_waiting WHERE id = ANY(%(ids)s::uuid[]) FOR UPDATE
"""
_LEASE = """
    UPDATE notifier_delivery_waiting
    SET lease = %(lease)s, provider = %(provider)s, overdue = false, held_by = NULL,
        tried_at = CASE WHEN doubted_at IS NULL THEN clock_timestamp() ELSE tried_at END,
        due_at = clock_timestamp() + make_interval(secs => %(seconds)s)
    WHERE id = ANY(%(ids)s::uuid[])
"""
_RENEW = """
    UPDATE notifier_delivery_waiting
    SET overdue = false, due_at = clock_timestamp() + make_interval(secs => %(seconds)s)
    WHERE id = ANY(%(ids)s::uuid[]) AND lease = %(lease)s
"""
_LAST_CHANCE = """
    UPDATE notifier_delivery_waiting SET overdue = true, due_at = clock_timestamp() + make_interval(secs => %(seconds)s)
    WHERE id = ANY(%(ids)s::uuid[])
"""
_HELD = "id = ANY(%(ids)s::uuid[]) AND lease IS NOT DISTINCT FROM (%(rows)s::jsonb -> id::text ->> 'lease')::bigint"
_END = f"DELETE FROM notifier_delivery_waiting WHERE {_HELD} RETURNING id::text"
_PUT_BACK = f"""
    UPDATE notifier_delivery_waiting SET (lease, due_at, provider, tries, attempts, doubts, held_by, doubted_at) = (
        SELECT NULL::bigint, clock_timestamp() + make_interval(secs => wait), provider, tries, attempts, doubts,
               held_by, to_timestamp(doubted_at)
        FROM jsonb_to_record(%(rows)s::jsonb -> id::text)
        AS move(wait float8, provider text, tries int, attempts int, doubts int, held_by text, doubted_at float8))
    WHERE {_HELD} RETURNING id::text
"""


def claim(track: str, floor: float, limit: int) -> list[Claim]:
    """Lock the oldest due rows until the transaction ends. Those that it leaves unchanged stay due."""
    rows = sql.run(_CLAIM, {"track": track, "floor": floor, "limit": limit}, prepare=True)
    return list(starmap(Claim, rows))


def first_due(floors: Mapping[str, float]) -> dict[str, float]:
    """For each of these tracks that has due work at or above its floor, the oldest due time."""
    return dict(sql.run(_FIRST_DUE, {"floors": sql.as_json(floors)}, prepare=True))


def add(entries: Sequence[Entry]) -> None:
    if entries:
        sql.run(_ADD, {"rows": sql.as_json(entries)}, prepare=True)


def remove(ids: Sequence[str]) -> None:
    if ids:
        sql.run(_REMOVE, {"ids": sql.id_array(ids)}, prepare=True)


def finish(leases: Mapping[str, int | None]) -> set[str]:
    """Remove those that are still under these leases, and return the rest."""
    if not leases:
        return set()
    params = {"ids": sql.id_array(leases), "leases": list(set(leases.values()))}
    return leases.keys() - {id_ for (id_,) in sql.run(_FINISH, params, prepare=True)}


def lock(ids: Iterable[str]) -> dict[str, Unfinished]:
    """Lock those of these that are still waiting."""
    return {row[0]: Unfinished(*row[1:]) for row in sql.run(_LOCK, {"ids": sql.id_array(ids)}, prepare=True)}


def lease(ids: Sequence[str], token: int, provider: str, seconds: float) -> None:
    sql.run(_LEASE, {"ids": sql.id_array(ids), "lease": token, "provider": provider, "seconds": seconds}, prepare=True)


def renew(ids: Sequence[str], token: int, seconds: float) -> None:
    sql.run(_RENEW, {"ids": sql.id_array(ids), "lease": token, "seconds": seconds})


def give_last_chance(ids: Sequence[str], seconds: float) -> None:
    """Leases also run out when the database is away. Their holders then live, and are about to store their results."""
    if ids:
        sql.run(_LAST_CHANCE, {"ids": sql.id_array(ids), "seconds": seconds})


def move(moves: Sequence[Move]) -> set[str]:
    """Returns the ids of the moves that were made."""
    made: set[str] = set()
    for statement, ends in ((_END, True), (_PUT_BACK, False)):
        if chosen := {move.id: move for move in moves if (move.wait is None) == ends}:
            made.update(id_ for (id_,) in sql.run(statement, sql.by_id(chosen)))
    return made
