"""Runs the set-based statements of the hot path on Django's own connection."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import orjson
import psycopg
from django.db import connection, transaction

from notifier.conf import conf

# The waiting room swings between empty and millions of rows faster than statistics follow, so the planner is held to
# index look-ups. The time-out frees the rows of a worker that froze inside a transaction.
_PLANNER = "SELECT " + ", ".join(
    f"set_config('enable_{method}', %(free)s, true)"
    for method in ("seqscan", "bitmapscan", "hashjoin", "mergejoin", "material", "memoize")
)
_BATCH_SETTINGS = f"""
    {_PLANNER}, set_config('jit', 'off', true), set_config('idle_in_transaction_session_timeout', %(idle)s, true)
"""


class _Cursor(psycopg.Cursor[Any]):
    """Binds on the server, which Django's own cursors do not, and prepares only when told to."""

    prepare = False

    def execute(self, query: Any, params: Any = None, **_: Any) -> Any:
        return super().execute(query, params, prepare=self.prepare, binary=True)


def run(statement: str, params: Mapping[str, Any] | None = None, *, prepare: bool = False) -> list[Any]:
    """Run one statement and return its rows. Prepare only what no change in a table's size can make slow."""
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    with connection.wrap_database_errors:
        raw = _Cursor(connection.connection)
    raw.prepare = prepare
    with connection.make_debug_cursor(raw) if connection.queries_logged else connection.make_cursor(raw) as cursor:  # type: ignore[arg-type]
        cursor.execute(statement, params)
        return raw.fetchall() if raw.rownumber is not None else []


@contextmanager
def batch() -> Iterator[None]:
    """A worker's transaction."""
    with transaction.atomic():
        run(_BATCH_SETTINGS, {"free": "off", "idle": str(int(max(conf().lease_seconds, 5) * 1000))}, prepare=True)
        yield


@contextmanager
def free_planner() -> Iterator[None]:
    """Within `batch`, for a query over settled tables whose best plan depends on its data."""
    run(_PLANNER, {"free": "on"})
    yield
    run(_PLANNER, {"free": "off"})


def as_json(value: Any) -> str:
    """Many rows as one parameter, for json_to_recordset: several times cheaper than adapting them one by one."""
    return orjson.dumps(value).decode()


def id_array(ids: Iterable[str]) -> str:
    """UUIDs as one uuid[] parameter."""
    return "{" + ",".join(ids) + "}"


def by_id(rows: Mapping[str, Any]) -> dict[str, str]:
    """Parameters for an UPDATE that finds its rows by `ids`, and looks up each one's new values in `rows`.

    Joined to the new values instead, a table with stale statistics can be planned as the outer loop.
    """
    return {"ids": id_array(rows), "rows": as_json(rows)}
