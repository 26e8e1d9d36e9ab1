from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
from django.db import connection, transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lxml.html import document_fromstring

import notifier
from apps.catalog import versions
from apps.catalog.importing import import_catalog
from apps.catalog.models import Version
from apps.console.support import finding, matching, verdicts
from apps.history import listing, status, tallies, writing
from apps.history.filters import Filters
from apps.history.ids import first_id_at
from apps.history.models import Delivery
from apps.recipients.models import Block
from notifier import notify
from notifier.vocabulary import MASK
from tests.console.supporting import SEARCH, end, listed, plan, url, words
from tests.pipeline import CATALOG, person
from tests.respect import later

pytestmark = pytest.mark.usefixtures("catalog")

REASONS = {
    "queued": ",scheduled,digest,quiet_hours,capped,fallback,retrying,paused,outcome_unknown",
    "sent": "",
    "delivered": "",
    "failed": "rejected,bad_address,bounced,render_error,expired,attempts_exhausted,outcome_unknown",
    "suppressed": "opted_out,muted,address_blocked,no_address,no_provider,not_allowed,capped,cooldown,superseded,"
    "cancelled,not_needed",
}


def pages(client, **query):
    response = client.get(SEARCH, query)
    while True:
        yield response.context["results"]
        if not (older := document_fromstring(response.text).xpath("//a[@rel='next']/@href")):
            return
        response = client.get(SEARCH + older[0])


def test_one_box_finds_a_message_by_any_address_id_or_part_of_one(admin_client):
    person(1, name="Zoë Ødegård"), person(2)
    accepted = notify("receipt", "u1", {"ref": "a"}, channels=["email"], event_id="order-7-paid")
    notify("receipt", "u2", {"ref": "b"}, channels=["sms", "push"], event_id="u1-invited")
    plan()
    email, push, sms = Delivery.objects.order_by("channel")
    for delivery, vendor_id in ((email, "W4xq"), (push, "projects/a/messages/0:1.5"), (sms, "SM12")):
        end(delivery, status.SENT, provider_id=vendor_id)

    ids = ["u1", "recipient:u1", "order-7-paid", "order-7", accepted.id, str(email.pk), f"<{email.pk}@example.com>"]
    addresses = [" U1@Example.COM ", "+1 303 555 0001", "(303) 555-0001", "1-303-555-0001"]
    for text in [*ids, *addresses, "W4xq", "W4xq.filter0001.7", "ØDEG", "zoë  øde", "u1@exam", "555-0001"]:
        assert listed(admin_client, q=text) == [("u1", "Email")], text
    assert listed(admin_client, q="SM12") == [("u2", "SMS")]
    assert listed(admin_client, q="projects/a/messages/0:1.5") == [("u2", "Push")]
    for junk in ["\x00", "u1\x00", "%", "exa%com", "'\"", "@", "+", "9" * 5000, "😀", "\\", "recipient:"]:
        assert listed(admin_client, q=junk) == [], junk


def test_an_address_given_as_to_or_given_up_is_found(admin_client):
    person(1)
    notify("receipt", "u1", {"ref": "a"}, channels=["email"])
    notify("code", "u2", {"code": "1"}, to={"email": "New@example.com", "phone": "+13035550199"})
    assert listed(admin_client, q="NEW@example.com") == [("u2", "")]
    plan()
    notifier.set_recipient("u1", email="other@example.com", phone=None)

    assert listed(admin_client, q="303 555 0199") == [("u2", "Email"), ("u2", "SMS")]
    assert listed(admin_client, q="U1@example.com") == listed(admin_client, q="+13035550001") == [("u1", "Email")]
    assert "u1 gave up u1@example.com on" in words(admin_client.get(SEARCH, {"q": "u1@example.com"}))


def test_what_was_never_requested_is_said_so_with_any_block(admin_client):
    person(1, email="diana@example.com")
    notify("receipt", "u1", {"ref": "a"})
    Block.objects.create(address_key="+13035550777", reason="stop")

    def answer(**query):
        return words(admin_client.get(SEARCH, query))

    assert "Never requested: no such message was requested for this person." in answer(q="u1", template="code")
    assert "Never requested" not in answer(q="u1", status="failed")
    unknown = answer(q="303-555-0777")
    assert "Never requested: nobody has this number" in unknown
    assert "+13035550777 replied STOP on" in unknown
    part_of_another = answer(q="ana@example.com")
    assert "Never requested: nobody has this address" in part_of_another
    assert "Similar, but not the same: Name 1" in part_of_another


def test_filters_narrow_both_the_list_and_a_search(admin_client):
    person()
    notify("receipt", "u1", {"ref": "a"}, channels=["sms", "email"])
    notify("offer", "u1", channels=["push"])
    plan()
    end(Delivery.objects.get(channel="sms"), status.failed("expired"))
    today, sms = datetime.now(UTC).date(), [("u1", "SMS")]
    for text in ("", "u1"):
        assert listed(admin_client, q=text, channel="sms") == listed(admin_client, q=text, status="failed") == sms
        assert listed(admin_client, q=text, template="offer", status="queued") == [("u1", "Push")]
        assert len(listed(admin_client, q=text, since=today - timedelta(1), until=today)) == 3
        for nothing in ({"until": today - timedelta(2)}, {"since": today + timedelta(1)}, {"campaign": UUID(int=7)}):
            assert listed(admin_client, q=text, **nothing) == []
    for bad in ({"status": "\x00"}, {"since": "0001-01-01"}, {"before": "x"}, {"template": "gone"}):
        assert admin_client.get(SEARCH, bad).status_code == 400


def test_pages_follow_each_other_and_say_how_far_they_looked(admin_client, monkeypatch):
    monkeypatch.setattr(finding, "PAGE", 2)
    monkeypatch.setattr(finding, "LOOKED_AT", 3)
    monkeypatch.setattr(matching, "MOST_BY_ID", 3)
    person()
    for number, channel in enumerate(["sms", *["email"] * 4]):
        notify("receipt", "u1", {"ref": "a"}, channels=[channel], event_id=f"order-{number}")
    plan()
    for query in ({}, {"q": "u1"}, {"template": "receipt"}):
        found = list(pages(admin_client, **query))
        assert [len(page) for page in found] == [2, 2, 1]
        assert len({row.url for page in found for row in page}) == 5
    assert [len(page) for page in pages(admin_client, q="u1", channel="sms")] == [0, 1]
    assert "Never requested" not in (first := words(admin_client.get(SEARCH, {"q": "u1", "channel": "sms"})))
    assert "Nothing back to" in first
    assert "only some were searched" in words(admin_client.get(SEARCH, {"q": "order-"}))


KINDS = st.fixed_dictionaries(
    {
        "channel": st.sampled_from(["sms", "email"]),
        "status": st.sampled_from(["queued", "sent"]),
        "campaign_id": st.sampled_from([None, UUID(int=1)]),
    }
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.integers(0, 900), KINDS, st.sampled_from(["", "retrying"])), min_size=8, max_size=30),
    st.sampled_from([{"channel": "sms"}, {"status": "queued"}, {"status": "sent", "campaign_id": UUID(int=1)}]),
    st.integers(0, 30),
)
def test_the_pages_of_a_filter_hold_exactly_what_passes_it(rows, wanted, folded):
    now, same = datetime.now(UTC), {"version": Version.objects.first(), "rank": 0, "notification_id": UUID(int=0)}
    deliveries = [
        Delivery(UUID(int=first_id_at(now - timedelta(minutes=age)).int + n), reason=reason, **kind, **same)
        for n, (age, kind, reason) in enumerate(rows)
    ]
    with transaction.atomic():
        Delivery.objects.bulk_create(deliveries[:folded])
        tallies.fold()
        Delivery.objects.bulk_create(deliveries[folded:])
        found, high = [], Filters().high
        while high:
            ids, high = listing.newest(Filters(**wanted, high=high), 2)
            found += ids
        assert found == list(Delivery.objects.filter(**wanted).order_by("-pk").values_list("pk", flat=True))
        transaction.set_rollback(True)


def test_no_list_counts_skips_or_runs_a_query_per_row(admin_client):
    def statements(more):
        for _ in range(more):
            notify("receipt", "u1", {"ref": "a"})
        plan()
        admin_client.get(SEARCH)
        run = []
        with connection.execute_wrapper(lambda execute, sql, *rest: run.append(sql) or execute(sql, *rest)):
            for query in ({}, {"q": "u1@example.com"}, {"channel": "sms"}):
                admin_client.get(SEARCH, query)
        return [sql.upper().replace("OFFSET 0", "") for sql in run]

    person()
    few, many = statements(1), statements(10)
    assert len(few) == len(many)
    assert not [sql for sql in many if "COUNT(" in sql or "OFFSET" in sql]


def test_every_status_and_reason_has_a_verdict_of_its_own():
    deliveries = [
        Delivery(status=state, reason=reason, channel="sms", detail="{detail}")
        for state, reasons in REASONS.items()
        for reason in reasons.split(",")
    ]
    template = versions.live(["receipt"])["receipt"]
    told = [verdicts.of_delivery(delivery, [], template, resent=False) for delivery in deliveries]
    assert len({verdict.headline for verdict in told}) == len(deliveries)
    assert all(verdict.next_step.endswith(".") for verdict in told)


def test_a_verdict_names_the_block_and_knows_when_it_is_over(admin_client):
    on = datetime.now(UTC).replace(month=3, day=3)
    block = Block.objects.create(address_key=person()["sms"], reason="stop", created_at=on)
    notify("code", "u1", {"code": "1"})
    plan()
    assert "Not sent: this number replied STOP on 3 March. They can text START." in words(admin_client.get(SEARCH))
    block.lifted_at = on + timedelta(1)
    block.save()
    assert "That block was lifted on 4 March. They can ask for a new one." in words(admin_client.get(SEARCH))


def test_scheduled_and_gathered_events_are_found_before_and_after_they_leave(pipeline, respect, admin_client):
    person()
    due = datetime.now(UTC) + timedelta(days=2)
    notify("receipt", "u1", {"ref": "a"}, scheduled_for=due, channels=["sms"])
    notify("like", "u1", {"who": "Ana"}, event_id="like-1")
    notify("like", "u1", {"who": "Bo"}, event_id="like-2")
    pipeline.plan()
    page = words(admin_client.get(SEARCH, {"q": "u1@example.com"}))
    assert f"it is scheduled for later. It is due on {due.day} {due:%b %Y, %H:%M:%S} UTC" in page
    assert "it is being gathered into a digest. That closes on" in page
    assert listed(admin_client, q="u1", channel="email") == []

    later(minutes=11)
    pipeline.settle()
    [row] = admin_client.get(SEARCH, {"q": "like-"}).context["results"]
    assert (row.verdict.tone, row.remark) == ("sent", "As part of a digest")
    assert "2 likes" in words(admin_client.get(row.url))


def test_a_message_shows_as_it_was_accepted_on_every_channel(admin_client):
    person()
    inbox = CATALOG.replace(
        'push = { title = "Receipt"',
        'in_app = { title = "Paid", body = "Inbox {{ ref }}" }\npush = { title = "Receipt"',
    )
    import_catalog(inbox)
    notify("receipt", "u1", {"ref": "<b>a</b>"})
    import_catalog(inbox.replace("{{ ref }}", "changed"))
    plan()
    shown = {"email": "Subject Receipt", "sms": "Text Receipt", "push": "Receipt Text Ref", "in_app": "Paid Text Inbox"}
    for channel, start in shown.items():
        page = words(admin_client.get(url(Delivery.objects.get(channel=channel))))
        assert f"{start} <b>a</b>".replace(" ", "") in page.replace(" ", "")
        assert "receipt, version 2" in page


def test_a_secret_appears_on_no_page(admin_client):
    person()
    notify("code", "u1", {"code": "ZX81QL"}, channels=["sms", "email"])
    plan()
    shown = [*map(url, Delivery.objects.all()), url(Delivery.objects.get(channel="email"), "email")]
    messages = [admin_client.get(address) for address in shown]
    assert [f"Your code is {MASK}" in message.text for message in messages] == [True] * 3
    assert not [page for page in [*messages, admin_client.get(SEARCH, {"q": "u1"})] if "ZX81QL" in page.text]
    assert "default-src 'none'" in messages[-1]["Content-Security-Policy"]


def test_a_persons_own_links_appear_on_no_page(admin_client):
    person()
    notify("offer", "u1", channels=["email"])
    plan()
    for view in ("change", "email"):
        page = admin_client.get(url(Delivery.objects.get(), view)).text
        assert ("Unsubscribe" in page, "/unsubscribe/" in page, "/preferences/" in page) == (True, False, False)


def test_a_providers_reply_and_a_message_that_does_not_render_are_told_in_words(admin_client):
    person()
    import_catalog(CATALOG.replace("Ref {{ ref }}", "{{ 1 / (ref|length) }}"))
    notify("receipt", "u1", {"ref": ""}, channels=["push"])
    plan()
    push = Delivery.objects.get()
    writing.note([writing.Line(str(push.pk), "retry", "Busy.", "fcm", '503 {"error": {"status": "UNAVAILABLE"}}')])
    page = words(admin_client.get(url(push)))
    assert "UTC Not accepted for now (fcm). Busy. 503 status: UNAVAILABLE" in page
    assert "This message cannot be shown" in page
