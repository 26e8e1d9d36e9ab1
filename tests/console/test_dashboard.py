import json
import socket
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from lxml.html import document_fromstring
from playwright.sync_api import expect

from apps.catalog.models import Template
from apps.console.dashboard import health
from apps.console.dashboard.traffic import Rate, traffic
from apps.delivery import admin as dead_letter_admin
from apps.delivery import backlog, breakers, dead_letters, replay
from apps.delivery.models import DeadLetter, Pause, Waiting
from apps.history.models import Delivery, Total
from notifier import notify
from notifier.redis_link import link
from tests.browser import sign_in
from tests.pipeline import person, results

DEAD = "/admin/notifier_delivery/deadletter/"
PAUSE, RESUME = "/admin/notifier_console/dashboard/pause/", "/admin/notifier_console/dashboard/resume/"


@pytest.fixture(autouse=True)
def fresh_breakers():
    health._breaker.cache_clear()


def tally(template, channel, provider, status, deliveries, opened=0, ago=timedelta()):
    Total.objects.create(
        hour=(timezone.now() - ago).replace(minute=0, second=0, microsecond=0),
        version_id=Template.objects.get(key=template).live_id,
        channel=channel,
        provider=provider,
        status=status,
        reason="",
        deliveries=deliveries,
        opened=opened,
        clicked=0,
    )


def table(response, section):
    rows = document_fromstring(response.text).xpath(f"//*[@id='{section}']//tr[not(parent::thead)]")
    cells = [[" ".join(cell.text_content().split()) for cell in row] for row in rows]
    return {first: rest for first, *rest in cells}


def wait(track, count, seconds):
    due = timezone.now() - timedelta(seconds=seconds)
    Waiting.objects.bulk_create(Waiting(id=uuid4(), track=track, due_at=due) for _ in range(count))


def test_rates_are_shares_of_what_could_have_been_confirmed(catalog, providers, sandbox, staff):
    providers("sendgrid", "smtp", "fcm")
    mail, smtp, fcm = (sandbox.tables[kind]["name"] for kind in ("sendgrid", "smtp", "fcm"))
    tally("receipt", "email", mail, "delivered", 90, opened=45)
    tally("receipt", "email", mail, "sent", 6)
    tally("receipt", "email", mail, "failed", 4, opened=1)
    tally("receipt", "email", mail, "queued", 7)
    tally("receipt", "email", "", "suppressed", 20)
    tally("offer", "email", smtp, "sent", 1000)
    tally("offer", "email", smtp, "delivered", 1)
    tally("offer", "push", fcm, "sent", 50)
    tally("code", "sms", "since removed", "delivered", 3)

    client = staff("Editor")
    with CaptureQueriesContext(connection) as queries:
        page = client.get("/admin/")
    assert table(page, "channels") == {
        "Email": ["1,128", "1,097", "7", "4", "20", "90% of 100", "50% of 90"],
        "SMS": ["3", "3", "0", "0", "0", "100% of 3", "–"],
        "Push": ["50", "50", "0", "0", "0", "–", "–"],
    }
    assert [(key, cells[-2]) for key, cells in table(page, "templates").items()] == [
        ("offer", "–"),
        ("receipt", "90% of 100"),
        ("code", "100% of 3"),
    ]
    assert not [query for query in queries if "notifier_history_delivery" in query["sql"]]


def test_receipts_that_have_stopped_coming_show_as_none_delivered(catalog):
    tally("receipt", "email", "mail", "sent", 5)
    assert traffic(1, timezone.now(), {"mail": True}).overall.delivered == Rate(0, 5)


@given(st.integers(0, 10**9), st.integers(0, 10**9))
def test_a_rate_is_all_or_nothing_only_when_it_is(part, rest):
    if part + rest:
        shown = str(Rate(part, part + rest))
        assert (shown == "100%", shown == "0%") == (rest == 0, part == 0)


@pytest.mark.parametrize(
    ("days", "bars", "total"), [("1", 24, 1), ("7", 7, 11), ("30", 30, 111), ("9" * 9999, 24, 1)], ids=range(4)
)
def test_the_period_chooses_what_is_counted(catalog, staff, days, bars, total):
    for count, ago in ((1, 0), (10, 2), (100, 20), (1000, 31)):
        tally("offer", "email", "mail", "sent", count, ago=timedelta(ago))
    page = staff("Editor").get("/admin/", {"days": days})
    chart = json.loads(document_fromstring(page.text).find(".//canvas").get("data-value"))
    assert (len(chart["labels"]), sum(sum(series["data"]) for series in chart["datasets"])) == (bars, total)
    assert table(page, "channels")["Email"][0] == str(total)


def test_days_begin_at_midnight_utc(catalog):
    found = traffic(7, datetime(2027, 3, 7, 0, 30, tzinfo=UTC), {})
    assert (found.since, found.labels[-1]) == (datetime(2027, 3, 1, tzinfo=UTC), "7 Mar")


@pytest.mark.parametrize(
    ("groups", "parts"),
    [
        ((), set()),
        (["Editor"], {"volume"}),
        (["Support"], {"search", "volume"}),
        (["Engineer"], {"search", "volume"}),
        (["Operator"], {"search", "volume", "lanes", "providers", "pauses"}),
    ],
)
def test_each_sees_only_their_parts(staff, groups, parts):
    page = document_fromstring(staff(*groups).get("/admin/").text)
    assert set(page.xpath("//*[@class='board']//section/@id | //*[@class='board']/form/@role")) == parts


def test_a_lane_s_backlog_is_what_is_due_on_all_its_tracks_counted_to_a_bound(db, staff):
    wait("push.high/fcm", 2, 30)
    wait("push.high/apns", 2, 600)
    wait("sms.low", 1, -600)
    found = backlog.by_lane(most=3)
    assert {lane: (age // 60, depth) for lane, (age, depth) in found.items() if depth} == {"push.high": (10, 3)}
    assert table(staff("Operator").get("/admin/"), "lanes")["Push"] == ["Clear", "10 min 4 due", "Clear", "Clear"]


def test_a_provider_shows_its_breaker_and_outcomes_even_with_redis_down(
    pipeline, sandbox, staff, configure, monkeypatch
):
    person()
    notify("receipt", "u1", {"ref": 1})
    pipeline.settle()
    text = sandbox.tables["twilio"]["name"]
    breakers.Breaker(text)._current()[0].open()
    client = staff("Operator")
    assert table(client.get("/admin/"), "providers")[f"{text} SMS"][:4] == ["Open", "1", "0", "0"]

    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        configure(redis_url=f"redis://127.0.0.1:{refusing.getsockname()[1]}")
        dead = link.__wrapped__()
        for module in (breakers, health):
            monkeypatch.setattr(module, "link", lambda: dead)
        health._breaker.cache_clear()
        assert table(client.get("/admin/"), "providers")[f"{text} SMS"][:2] == ["Unknown", "1"]


@pytest.mark.parametrize("what", ["", "provider nobody", "campaign 1", "template a\x00", "lane plan.low"])
def test_a_pause_of_nothing_is_refused_with_a_sentence(catalog, staff, what):
    client = staff("Operator")
    for url in (PAUSE, RESUME):
        [message] = client.post(url, {"what": what}, follow=True).context["messages"]
        assert message.level_tag == "error"
    assert not Pause.objects.exists()


@pytest.fixture
def five_dead(pipeline, sandbox):
    for number in range(5):
        person(number)
        notify("receipt", f"u{number}", {"ref": number}, channels=["sms"])
    pipeline.plan()
    Waiting.objects.update(attempts=50)
    sandbox.behave("twilio", refuse="unavailable")
    pipeline.settle()
    sandbox.reset()
    return list(DeadLetter.objects.order_by("-delivery_id").values_list("pk", flat=True))


def test_dead_letters_are_paged_and_replayed_a_part_at_a_time(five_dead, staff, monkeypatch):
    for module, name in ((dead_letter_admin, "PAGE"), (dead_letters, "COUNTED")):
        monkeypatch.setattr(module, name, 3)
    for module in (dead_letter_admin, replay):
        monkeypatch.setattr(module, "CHUNK", 1)
    client = staff("Operator")
    first = client.get(DEAD)
    second = client.get(DEAD, {"before": first.context["older"]})
    assert [letter.id for page in (first, second) for letter in page.context["letters"]] == five_dead
    assert "More than 3 dead letters" in first.text
    assert client.get(DEAD, {"before": "x"}).url == DEAD

    for bad in ({"rate": 50}, {"rate": "nan", "everything": "yes"}, {"rate": 50, "chosen": "x"}, {"going_on": "x"}):
        [message] = client.post(DEAD, bad, follow=True).context["messages"]
        assert (message.level_tag, DeadLetter.objects.count()) == ("error", 5)

    part = client.post(DEAD, {"rate": 0.01, "everything": "yes"})
    assert DeadLetter.objects.count() == 3
    DeadLetter.objects.filter(pk=five_dead[0]).update(created_at=timezone.now())
    while "going_on" in part.context:
        part = client.post(DEAD, {"going_on": part.context["going_on"]}, follow=True)
    assert "Replayed: 4. Skipped: none." in part.text
    assert DeadLetter.objects.get().pk == five_dead[0], "it died after the replay began"
    due = sorted(Waiting.objects.values_list("due_at", flat=True))
    assert [round((at - due[0]).total_seconds() / 100) for at in due] == [0, 1, 2, 3]


def test_an_operator_pauses_resumes_replays_and_searches(
    five_dead, pipeline, sandbox, staff, live_server, page, monkeypatch
):
    for module in (dead_letter_admin, replay):
        monkeypatch.setattr(module, "CHUNK", 1)
    text = sandbox.tables["twilio"]["name"]
    sign_in(page, live_server.url, staff("Operator").user)
    page.goto(f"{live_server.url}/admin/")
    page.wait_for_function("Chart.getChart(document.querySelector('canvas'))")
    page.get_by_role("button", name=f"Pause {text}").click()
    expect(page.locator("#pauses")).to_contain_text(f"Provider {text}")
    held = notify("receipt", "u1", {"ref": "held"}, channels=["sms"])
    pipeline.settle()
    assert results(held) == [("sms", "queued", "paused")]
    page.locator("#pauses").get_by_role("button", name="Resume").click()

    page.get_by_role("link", name="Review and replay").click()
    page.get_by_label("Choose receipt for u3").check()
    page.get_by_role("button", name="Replay chosen").click()
    expect(page.get_by_text("Replayed: 1.")).to_be_visible()
    assert Delivery.objects.get(user_id="u3").status == "queued"
    page.get_by_role("button", name="Replay all").click()
    expect(page.get_by_text("No dead letters")).to_be_visible()
    pipeline.settle()
    assert len(sandbox.received("sms")) == 6
    assert [entry.change_message for entry in LogEntry.objects.order_by("pk")][:3] == [
        f"Paused the provider {text}.",
        f"Resumed the provider {text}.",
        "Replayed: 1. Skipped: none.",
    ]

    page.goto(f"{live_server.url}/admin/")
    page.get_by_label("Find a message").fill("u3@example.com")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{live_server.url}/admin/notifier_history/delivery/?q=u3%40example.com")


def test_the_links_into_history_narrow_it(pipeline, staff):
    for number, template, channel in ((1, "receipt", "sms"), (2, "offer", "email")):
        person(number)
        notify(template, f"u{number}", {"ref": 1}, channels=[channel])
    notify("receipt", "no-address", {"ref": 1}, channels=["email"])
    pipeline.settle()
    client, ids = staff("Support"), dict(Delivery.objects.values_list("user_id", "pk"))
    found = {}
    for link_ in document_fromstring(client.get("/admin/").text).xpath("//a[contains(@href, 'delivery/?')]/@href"):
        page = client.get(link_).text
        found[link_.partition("?")[2]] = {user_id for user_id, pk in ids.items() if str(pk) in page}
    assert found == {
        "status=suppressed": {"no-address"},
        "channel=email": {"u2", "no-address"},
        "channel=sms": {"u1"},
        "template=receipt": {"u1", "no-address"},
        "template=offer": {"u2"},
    }
