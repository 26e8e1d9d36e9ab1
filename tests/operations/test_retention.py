import time
from contextlib import contextmanager
from datetime import timedelta

import psycopg
import pytest
from django.utils import timezone

import notifier
from apps.campaigns.models import Campaign
from apps.console.support import actions
from apps.delivery import pauses
from apps.delivery.models import DeadLetter, Waiting
from apps.history import partitions
from apps.history.models import Attachment, Delivery, Digest, DigestItem, Event, Notification
from apps.inbox.models import Item
from apps.operations import erasure, retention
from apps.operations.webhooks.models import WebhookEndpoint, WebhookFailure
from apps.recipients import blocks, replies
from apps.recipients.models import ErasedAddress, FormerAddress, Recipient, StaffAction
from notifier import notify, sql
from tests.pipeline import person, results
from tests.respect import later

DAY = 24 * 3600


@pytest.fixture
def ago(pipeline, monkeypatch):
    """Within it, ids are made as they were so many days ago."""

    monkeypatch.setattr(retention, "LONGEST_REST", 0)

    @contextmanager
    def shifted(days):
        with monkeypatch.context() as patch:
            clock = type("Clock", (), {"time_ns": staticmethod(lambda: time.time_ns() - days * DAY * 10**9)})
            patch.setattr("apps.history.ids.time", clock)
            yield

    yield shifted
    for table in partitions.TABLES:
        for name in old_partitions(table):
            sql.run(f"DROP TABLE {name}")


def old_partitions(table=retention.DELIVERIES):
    return [name for name, *_ in partitions.ending_by(table, timezone.now() - timedelta(90))]


def partition_for(*days):
    for day in days:
        for table in partitions.TABLES:
            partitions._create(
                table, (timezone.now() - timedelta(day)).replace(hour=0, minute=0, second=0, microsecond=0)
            )


@pytest.mark.parametrize("partitioned", [True, False])
def test_finished_history_goes_and_unfinished_work_stays(pipeline, respect, sandbox, ago, monkeypatch, partitioned):
    monkeypatch.setattr(retention, "CHUNK", 2)
    if partitioned:
        partition_for(100, 95)
    sandbox.script(person()["sms"], *["unavailable"] * 12)
    files = [{"filename": "a.txt", "content": b"a"}]
    with ago(100):
        notify("receipt", "u1", {"ref": 1}, event_id="e", attachments=files)
        notify("like", "u1", {"who": "A"})
        notifier.notify_topic("offer", "nobody")
        pipeline.settle()
        later(minutes=11)
        pipeline.settle()
        scheduled = notify("receipt", "u1", {"ref": 2}, scheduled_for=timezone.now() + timedelta(hours=1))
        gathering = notify("like", "u1", {"who": "B"})
        pipeline.settle()
    assert DeadLetter.objects.count() == 1
    with ago(95):
        pauses.pause("lane", "email.*")
        paused = notify("receipt", "u1", {"ref": 3}, channels=["email"])
        pipeline.settle()
    recent = notify("receipt", "u1", {"ref": 4}, channels=["push"])
    pipeline.settle()

    retention.purge(timezone.now())

    kept = {str(id_) for id_ in Notification.objects.values_list("pk", flat=True)}
    assert kept == {scheduled.id, gathering.id, paused.id, recent.id}
    assert (Delivery.objects.count(), Digest.objects.count(), DigestItem.objects.count()) == (2, 1, 1)
    assert list(Event.objects.values_list("kind", flat=True)) == ["paused"]
    assert (Attachment.objects.count(), DeadLetter.objects.count()) == (0, 0)
    assert len(old_partitions()) == partitioned
    assert not notify("receipt", "u1", {"ref": 5}, event_id="e", channels=["push"]).replayed
    pauses.resume("lane", "email.*")
    later(hours=2)
    pipeline.settle()
    assert results(paused) == [("email", "sent", None)]
    assert {notifier.status(accepted.id).status for accepted in (scheduled, gathering)} == {"sent"}

    retention.purge(timezone.now() + timedelta(92))
    assert not any(model.objects.exists() for model in (Notification, Delivery, Event, Digest, Campaign, Item, Waiting))


def test_a_partition_is_emptied_even_while_its_table_is_in_use(pipeline, ago, postgres_url, monkeypatch):
    monkeypatch.setattr(retention, "LOCK_TRIES", 1)
    partition_for(100)
    person()
    with ago(100):
        notify("receipt", "u1", {"ref": 1})
        pipeline.settle()
    [name] = old_partitions()
    with psycopg.connect(postgres_url) as other:
        other.execute(f"LOCK TABLE ONLY {retention.DELIVERIES} IN ROW EXCLUSIVE MODE")
        retention.purge(timezone.now())
        assert sql.run(f"SELECT pg_relation_size('{name}')") == [(0,)]
    retention.purge(timezone.now())
    assert old_partitions() == []


def test_old_records_go_unless_consent_or_erasure_needs_them(catalog):
    by, hook = actions.Signature("support", "Asked"), WebhookEndpoint.objects.create(name="Shop", events=[])
    WebhookFailure.objects.create(endpoint=hook, detail="It answered HTTP 500.")
    stopped = [person(number)["sms"] for number in (1, 2)]
    for number in stopped:
        replies.receive("text", number, number, "STOP")
    notifier.set_recipient("u1", email=None, phone=None)
    actions.cancel(Notification.objects.get(pk=notify("receipt", "u1", {"ref": 1}).id), by)
    actions.opt_out(Recipient.objects.get(pk="u1"), None, "", by)
    erasure.erase("u2")

    def counts():
        return [model.objects.count() for model in (WebhookFailure, StaffAction, FormerAddress, ErasedAddress)]

    retention.purge(timezone.now() + timedelta(89))
    assert counts() == [1, 2, 2, 2]
    retention.purge(timezone.now() + timedelta(92))
    assert counts() == [0, 1, 1, 1]
    assert (StaffAction.objects.get().kind, FormerAddress.objects.get().address_key) == ("opt_out", stopped[0])
    assert [block.reason for block in blocks.of([stopped[1]])] == ["stop"]
