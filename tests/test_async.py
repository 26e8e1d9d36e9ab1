import asyncio
import inspect

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import connection, transaction

from apps.history.models import Notification
from notifier import InvalidNotification, anotify, notify


def test_it_takes_what_notify_takes():
    assert inspect.signature(anotify) == inspect.signature(notify)


def test_it_commits_by_itself_and_leaves_no_connection_open(transactional_db, catalog):
    async def send():
        accepted = await asyncio.gather(*(anotify("offer", n % 3, event_id="e") for n in range(6)))
        with pytest.raises(InvalidNotification, match=r"template_params\.ref"):
            await anotify("receipt", "u1")
        return accepted, await sync_to_async(lambda: connection.connection)()

    accepted, left_open = asyncio.run(send())
    assert [answer.replayed for answer in accepted] == [False] * 3 + [True] * 3
    assert (Notification.objects.count(), left_open) == (3, None)


def test_the_loop_runs_on_while_the_call_waits_for_a_lock(transactional_db, catalog):
    raw = connection.connection

    def is_waited_for():
        return raw.execute("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))").fetchone()

    async def send():
        call = asyncio.create_task(anotify("offer", "u1"))
        while not (call.done() or is_waited_for()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        assert not call.done()
        raw.execute("COMMIT")
        return await call

    raw.execute("BEGIN; LOCK notifier_history_notification")
    assert asyncio.run(send()).id == str(Notification.objects.get().pk)


def test_it_joins_the_transaction_of_synchronous_code_that_called_it(catalog):
    with transaction.atomic():
        async_to_sync(anotify)("offer", "u1")
        assert Notification.objects.count() == 1
        transaction.set_rollback(True)
    assert not Notification.objects.exists()
