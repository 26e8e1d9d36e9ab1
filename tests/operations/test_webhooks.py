import json
import threading
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.db.models.functions import Now
from hypothesis import given
from hypothesis import strategies as st
from lxml.html import document_fromstring
from standardwebhooks.webhooks import Webhook

import notifier
from apps.delivery import lanes
from apps.delivery.models import Waiting
from apps.history.models import Delivery
from apps.operations.webhooks import addresses, calling, outbox, posting, signing
from apps.operations.webhooks.models import EVENTS, WebhookCall, WebhookEndpoint, WebhookFailure, WebhookParcel
from apps.recipients import audit
from tests.listening import listening
from tests.pipeline import person, until

ADMIN = "/admin/notifier_operations/webhookendpoint/"


@pytest.fixture
def server():
    with listening() as started:
        yield started
    posting._client.cache_clear()


def endpoint(url, events=EVENTS, **fields):
    fields = {"name": "Shop", "allow_private": True, "secret": signing.new_secret(), **fields}
    return WebhookEndpoint.objects.create(url=url, events=list(events), **fields)


def mute(count):
    notifier.set_preferences("u1", muted_templates=[])
    audit.record_preferences("u1", {}, {"muted_templates": [f"t{n:03}" for n in range(count)]}, audit.PYTHON, "")


def heard(server, hook):
    return [Webhook(signing.reveal(hook.secret)).verify(request.body, request.headers) for request in server.requests]


def test_status_and_consent_changes_arrive_signed_and_hold_only_ids(pipeline, server):
    addresses_ = person()
    hook = endpoint(server.url + "/hook")
    with listening() as other:
        picky = endpoint(other.url, ["delivery.suppressed"])
        endpoint(other.url, enabled=False)
        with transaction.atomic():
            notifier.set_preferences("u1", quiet_hours={"start": "01:00", "end": "02:00"})
            transaction.set_rollback(True)
        notifier.set_preferences("u1", opted_out=True)
        notifier.explain("offer", "u1")
        code = notifier.notify("code", "u1", {"code": "secret-code"}, event_id="login-é")
        notifier.notify("offer", "u1", channels=["email"])
        pipeline.settle()
        Delivery.objects.update(opened_at=Now())
        audit.record_blocks([(addresses_["sms"], "stop")], audit.STOP_REPLY, blocked=True)
        pipeline.settle()

    events = heard(server, hook)
    assert len({request.headers["webhook-id"] for request in server.requests}) == len(events) == 4
    told = {event["data"].get("setting", event["type"]): event["data"] for event in events}
    assert told["delivery.sent"] == {
        "notification_id": code.id,
        "delivery_id": notifier.status(code.id).channel_results[0].delivery_id,
        "user_id": "u1",
        "event_id": "login-é",
        "campaign_id": None,
        "template_id": "code",
        "channel": "sms",
        "status": "sent",
        "reason": None,
    }
    change = {"user_id": "u1", "from": False, "to": True}
    assert told["opted_out"] == change | {"address": None, "setting": "opted_out", "source": "Python"}
    assert told["blocks.stop"].items() >= (change | {"address": addresses_["sms"]}).items()
    assert [event["data"]["reason"] for event in heard(other, picky)] == ["opted_out"]
    assert not any(model.objects.exists() for model in (WebhookCall, WebhookParcel, Waiting))


def test_nothing_is_noted_unless_an_enabled_endpoint_wants_it(db):
    endpoint("https://shop.example/", enabled=False)
    endpoint("https://shop.example/", ["delivery.sent"])
    mute(1)
    assert not any(model.objects.exists() for model in (WebhookParcel, Waiting))
    endpoint("https://shop.example/")
    mute(501)
    assert sorted(len(json.loads(parcel.changes)) for parcel in WebhookParcel.objects.all()) == [1, 500]


def test_a_retry_has_the_same_id_and_bytes_and_a_fresh_signature(pipeline, server, monkeypatch):
    monkeypatch.setattr(outbox, "WAITS", (1.3, 0))
    answers = iter([(307, b"", {"Location": server.url + "/elsewhere"}), (500,), (200, b"x" * 1_000_000)])
    server.answer = lambda request: request.reply(*next(answers))
    hook = endpoint(server.url + "/hook")
    mute(1)
    pipeline.settle()
    assert len(heard(server, hook)) == 3
    assert len({(request.path, request.headers["webhook-id"], request.body) for request in server.requests}) == 1
    assert server.requests[0].headers["webhook-signature"] != server.requests[1].headers["webhook-signature"]
    assert list(hook.failures.order_by("pk").values_list("attempt", "detail")) == [
        (1, "It answered HTTP 307. Redirects are not followed."),
        (2, "It answered HTTP 500."),
    ]
    hook.refresh_from_db()
    assert (hook.failing_since, hook.calls.count()) == (None, 0)


def test_a_hung_endpoint_holds_no_connection_and_holds_up_no_other(pipeline, server):
    release = threading.Event()
    with listening(lambda request: release.wait() and request.reply(503)) as hung:
        stuck, _ = endpoint(hung.url), endpoint(server.url)
        mute(60)

        def others_are_done():
            if (len(server.requests), len(hung.requests), Waiting.objects.count()) != (60, calling.AT_ONCE, 1):
                return False
            # Here a connection that is given back is closed. The poller's comes and goes.
            others = (
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
            until(
                lambda: (
                    connection.connection.execute(others + " AND backend_type = 'client backend'").fetchone() == (0,)
                )
            )
            release.set()
            return until(lambda: Waiting.objects.filter(lease=None, tries=1).exists())

        try:
            pipeline.run(others_are_done, [lanes.WEBHOOKS])
        finally:
            release.set()
    assert len(hung.requests) < 2 * calling.AT_ONCE
    assert stuck.calls.count() == 60


def test_the_backlog_is_bounded_by_count_and_by_age(pipeline, server):
    server.answer = lambda request: request.reply(500)
    hook = endpoint(server.url, backlog_limit=3)
    mute(10)
    pipeline.settle(within=0)
    assert sorted(event["data"]["setting"][-3:] for event in heard(server, hook)) == ["007", "008", "009"]
    hook.calls.filter(serial__lt=10).update(created_at=Now() - timedelta(hours=25))
    server.answer = lambda request: request.reply(200)
    outbox.retry_now(hook.pk)
    pipeline.settle(within=0)
    hook.refresh_from_db()
    assert (len(server.requests), hook.given_up, hook.calls.count()) == (4, 9, 0)
    assert list(hook.failures.filter(event="").order_by("pk").values_list("detail", flat=True)) == [
        "Gave up on 7 events, since the backlog was full.",
        "Gave up on 2 events, since a day had passed.",
    ]


@given(st.integers(1, 100))
def test_waits_grow_from_seconds_to_hours(attempts):
    assert 4 <= outbox.wait_after(attempts) <= min(outbox.wait_after(attempts + 1) * 1.5, 2.4 * 3600)


def test_loopback_is_refused_when_connecting_unless_allowed(pipeline, server):
    hooks = [endpoint(f"http://{host}:{server.server_port}/", allow_private=False) for host in ("localhost", "127.1")]
    mute(1)
    pipeline.settle(within=0)
    assert server.requests == []
    assert ["private address" in hook.failures.get().detail for hook in hooks] == [True, True]


def test_only_the_checked_address_is_connected_to_and_never_a_proxy(server, monkeypatch):
    monkeypatch.setattr(addresses, "public_address", lambda host: "127.0.0.2")
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("HTTP_PROXY", server.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with listening(host="127.0.0.2") as checked:
        for url in (f"http://localhost:{checked.server_port}/hook", checked.url + "/hook"):
            assert posting.post(posting.client_for(url, allow_private=False), url, {}, b"{}") is None
    assert ([request.path for request in checked.requests], server.requests) == (["/hook"] * 2, [])


@pytest.mark.parametrize(
    "host",
    [
        "10.0.0.1",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.169.254",
        "100.100.100.200",
        "168.63.129.16",
        "0.0.0.0",
        "2130706433",
        "0x7f.1",
        "[::1]",
        "[::ffff:10.0.0.1]",
        "[fd00:ec2::254]",
        "[fe80::1]",
        "[fec0::1]",
        "[64:ff9b::a00:1]",
    ],
)
def test_private_addresses_are_told_from_public_ones_without_connecting(host):
    with pytest.raises(addresses.BadAddress, match="private address"):
        addresses.checked_url(f"http://{host}/", allow_private=False)
    assert addresses.checked_url(f"http://{host}/", allow_private=True)
    assert addresses.public_address("93.184.216.34") == "93.184.216.34"


@pytest.mark.parametrize(
    ("start", "piece", "outcome"),
    [
        (b"HTTP/1.1 200 OK\r\nSlow: ", b"x", "It did not answer within 0.5 s."),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"x", None),
        (b"HTTP/1.1 500 No\r\n\r\n", b"x" * 100_000, "It answered HTTP 500."),
    ],
    ids=["slow headers", "slow body", "large body"],
)
def test_a_reply_that_never_ends_is_cut_short(server, monkeypatch, start, piece, outcome):
    def endless(request):
        request.wfile.write(start)
        while not server.closing.wait(0.01):
            request.wfile.write(piece)

    monkeypatch.setattr(posting, "TIMEOUT", 0.5 if len(piece) == 1 else 3600)
    server.answer = endless
    assert posting.post(posting.client_for(server.url, allow_private=True), server.url, {}, b"{}") == outcome


def test_staff_add_inspect_disable_and_delete_a_webhook(pipeline, server, admin_client, staff):
    def shown_secret(response):
        return document_fromstring(response.text).xpath("string(//*[@id='secret'])")

    form = {"name": "<b>Shop", "url": server.url, "events": ["consent.changed"], "enabled": "on", "backlog_limit": 9}
    for url, sentence in [
        (server.url, "private address"),
        ("ftp://x/", "Must be a URL"),
        ("https://a:b@x/", "password"),
    ]:
        assert sentence in admin_client.post(ADMIN + "add/", form | {"url": url}).text
    form["allow_private"] = "on"
    secret = shown_secret(admin_client.post(ADMIN + "add/", form, follow=True))
    hook = WebhookEndpoint.objects.get()
    page = f"{ADMIN}{hook.pk}/change/"
    assert secret == signing.reveal(hook.secret) != hook.secret
    assert shown_secret(admin_client.get(ADMIN + "secret/")) == ""

    server.answer = lambda request: request.reply(401)
    mute(1)
    pipeline.settle(within=0)
    text = admin_client.get(page).text
    assert ("It answered HTTP 401." in text, "Waiting: 1." in text) == (True, True)
    assert not any(word in text for word in (secret, hook.secret, "<b>Shop"))
    assert "Failing since" in admin_client.get(ADMIN).text
    assert {staff("Editor").get(path).status_code for path in (ADMIN, page, ADMIN + "secret/")} == {403}

    admin_client.post(page, form | {"enabled": ""})
    pipeline.settle(within=0)
    assert (len(server.requests), hook.calls.count()) == (1, 1)
    replaced = shown_secret(admin_client.post(page, form | {"replace_secret": "on"}, follow=True))
    pipeline.settle(within=0)
    assert replaced != secret
    assert Webhook(replaced).verify(server.requests[1].body, server.requests[1].headers)

    admin_client.post(f"{ADMIN}{hook.pk}/delete/", {"post": "yes"})
    Waiting.objects.update(due_at=Now())
    pipeline.settle()
    assert not any(model.objects.exists() for model in (WebhookEndpoint, WebhookCall, WebhookFailure, Waiting))
