"""Intake from the exchange, on a real broker."""

import json
import struct
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest
from amqp import Message
from kombu import Connection

from apps.delivery import broker
from apps.history.models import Notification
from apps.intake import events
from apps.intake.events import Listener
from benchmarks.faults.proxy import Proxy
from tests.intake.callers import receipt
from tests.pipeline import person, until

CRITICAL, NORMAL = broker.EVENT_QUEUES


@pytest.fixture
def channel(transactional_db, catalog, broker_url, monkeypatch):
    monkeypatch.setattr(events, "IDLE", 0.05)
    monkeypatch.setattr(events, "AFTER_ERROR", 0.02)
    with Connection(broker_url, transport_options={"confirm_publish": True}) as link:
        for queue in (broker.DEAD_QUEUE, CRITICAL, NORMAL):
            queue(link.default_channel).declare()
            queue(link.default_channel).purge()
        yield link.default_channel


def publish(channel, body, key="", **properties):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    channel.basic_publish(Message(body, delivery_mode=2, **properties), "notifier.events", key)


def state(channel, queue):
    """Its ready messages, and its consumers."""
    return queue(channel).queue_declare(passive=True)[1:]


def dead_letters(channel):
    return list(iter(lambda: channel.basic_get(broker.DEAD_QUEUE.name, no_ack=True), None))


def accepted():
    return sorted(Notification.objects.values_list("event_id", flat=True))


@contextmanager
def listener(channel, lane="events.normal"):
    """Afterwards, nothing may be left unacknowledged."""
    running = Listener(lane)
    try:
        yield
    finally:
        running.stop()
        running.join()
    until(lambda: state(channel, broker.app.amqp.queues[broker.PREFIX + lane]) == (0, 0))


class Stamped(Message):
    """Has a header that is a timestamp in milliseconds, as some clients write them."""

    def _serialize_properties(self):
        table = b"\x02atT" + struct.pack(">Q", 1_800_000_000_000)
        return struct.pack(">HI", 0x2000, len(table)) + table


def test_bad_messages_are_dead_lettered_with_a_reason_and_harm_no_other(channel, monkeypatch):
    batches, accept = [], events.accept

    def fragile(requests):
        batches.append(len(requests))
        return accept(requests) if receipt(event_id="bug") not in requests else 1 / 0

    monkeypatch.setattr(events, "accept", fragile)
    publish(channel, receipt(event_id="a"), "order.paid", content_type="application/json", content_encoding="utf-8")
    bad = {
        b"{not json": "not valid JSON",
        b"\xff": "not valid JSON",
        b"": "not valid JSON",
        b"[1]": "Must be an object",
        json.dumps(receipt()).encode(): "event_id: This field is required",
        json.dumps(receipt(event_id="x", template_params={})).encode(): "template_params.ref",
        json.dumps(receipt(event_id="a", template_params={"ref": 2})).encode(): "event_id: Already used",
        json.dumps(receipt(event_id="bug")).encode(): "unexpected ZeroDivisionError",
    }
    for body in bad:
        publish(channel, body, "some.key", expiration="600000")
    publish(channel, receipt(event_id="a"))
    channel.basic_publish(Stamped(json.dumps(receipt(event_id="b")).encode()), "notifier.events")
    publish(channel, receipt(event_id="c"), "x", content_type="application/x-python-serialize")

    with listener(channel):
        until(lambda: accepted() == ["a", "b", "c"])
    letters = dead_letters(channel)
    assert [letter.body or b"" for letter in letters] == list(bad)
    for letter, reason in zip(letters, bad.values(), strict=True):
        assert reason in letter.headers["reason"]
        assert (letter.headers["kind"], letter.headers["routing_key"]) == ("event", "some.key")
    assert max(batches) > 1


def test_a_refused_message_stays_queued_until_its_dead_letter_is_confirmed(channel, monkeypatch, caplog):
    full = broker.Queue(
        "full",
        bindings=broker.DEAD_QUEUE.bindings,
        queue_arguments={"x-max-length": 0, "x-overflow": "reject-publish"},
    )
    full(channel).declare()
    publish(channel, b"junk")
    with listener(channel):
        try:
            until(lambda: state(channel, broker.DEAD_QUEUE)[0] > 1)
        finally:
            full(channel).delete()
        publish(channel, receipt(event_id="after"))
        until(accepted)
    assert "did not take a message" in caplog.text


def test_a_database_that_fails_loses_nothing_and_dead_letters_nothing(channel, postgres_url, caplog):
    with listener(channel), psycopg.connect(postgres_url) as other:
        other.execute("LOCK notifier_history_notification")
        publish(channel, receipt(event_id="kept"))
        kill = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        # More often than RabbitMQ delivers a message by default.
        for _ in range(22):
            until(lambda: other.execute(kill).fetchall())
        other.rollback()
        until(lambda: accepted() == ["kept"])
    assert dead_letters(channel) == []
    assert "its messages stay queued" in caplog.text


def test_it_comes_back_after_a_silently_dead_connection_and_a_deleted_queue(channel, broker_url, monkeypatch, caplog):
    port = urlsplit(broker_url).port or 5672
    proxy = Proxy(port)
    monkeypatch.setattr(events, "RENEW_AFTER", 10_000)
    through = broker_url.replace(f":{port}", f":{proxy.port}")
    monkeypatch.setattr(
        broker,
        "connection",
        lambda _, **options: Connection(through, heartbeat=1, connect_timeout=2, transport_options=options),
    )
    with listener(channel):
        until(lambda: state(channel, NORMAL)[1])
        proxy.fall_silent()
        publish(channel, receipt(event_id="a"))
        until(lambda: "heartbeats missed" in caplog.text)
        proxy.come_back()
        until(lambda: accepted() == ["a"])

        NORMAL(channel).delete()
        NORMAL(channel).declare()
        publish(channel, receipt(event_id="b"))
        monkeypatch.setattr(events, "RENEW_AFTER", 20)
        until(lambda: accepted() == ["a", "b"])


def test_workers_declare_the_queues_and_a_critical_key_goes_round_the_rest(processes, sandbox, channel):
    for queue in (CRITICAL, NORMAL):
        queue(channel).delete()
    channel.exchange_delete("notifier.events")
    person()
    urgent = processes.start("worker", "--lanes", "*.critical")
    only_events = processes.start("worker", "--lanes", "events.critical")

    def consumers():
        try:
            return state(channel.connection.channel(), CRITICAL)[1]
        except channel.connection.channel_errors:
            return 0

    until(lambda: consumers() == 2, 90)
    publish(channel, receipt(event_id="ahead"), "order.paid")
    publish(
        channel, {"template_id": "code", "user_id": "u1", "template_params": {"code": 1}, "event_id": "c"}, "critical"
    )
    publish(channel, b"junk", "critical")
    until(lambda: sandbox.counts()["twilio"].accepted)
    until(lambda: state(channel, broker.DEAD_QUEUE)[0])
    assert accepted() == ["c"]
    for worker in (urgent, only_events):
        worker.terminate()
    for worker in (urgent, only_events):
        assert (worker.wait(60), worker.log.read_text().strip()) == (0, "worker: Warm shutdown (MainProcess)")

    with listener(channel):
        publish(channel, receipt(event_id="last"))
        until(lambda: accepted() == ["ahead", "c", "last"])
    assert (len(dead_letters(channel)), state(channel, CRITICAL)) == (1, (0, 0))


def test_a_subscription_that_was_silently_lost_is_made_again(channel, monkeypatch):
    monkeypatch.setattr(events, "RENEW_AFTER", 20)
    consume, lost = type(channel).basic_consume, ["lost"]
    monkeypatch.setattr(type(channel), "basic_consume", lambda *a, **k: lost.pop() if lost else consume(*a, **k))
    publish(channel, receipt(event_id="a"))
    with listener(channel):
        until(lambda: accepted() == ["a"])
    assert not lost
