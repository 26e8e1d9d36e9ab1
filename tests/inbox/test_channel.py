"""In-app as a channel: the rules that every channel obeys, and its place in a chain."""

import time
from types import SimpleNamespace

import pytest
from django.core.management import call_command

import notifier
from apps.catalog.importing import import_catalog
from apps.delivery import batches, posting
from apps.history.models import Delivery
from apps.inbox import marking
from notifier import notify
from notifier.errors import Invalid
from tests.inbox.clients import Reader
from tests.pipeline import pass_time, person, results
from tests.respect import later, quiet_now, state

CATALOG = """
[categories.talk]
kind = "social"
caps = { in_app = 2 }

[templates.note]
category = "talk"
params = { text = { example = "Hi" }, n = { example = 1, required = false } }
[templates.note.content.en.in_app]
title = "For {{ recipient.name }}"
body = "{{ text }}{% if n is number %} {{ 6 // n }}{% endif %}"
url = "https://shop.example.com/notes"
data = { text = "{{ text }}" }

[templates.applause]
category = "social"
digest = { window = 600 }
content.en.in_app.body = "{{ digest.count }} claps"

[templates.arrival]
category = "transactional"
priority = "high"
fallback = [{ channel = "in_app" }, { channel = "push", after = 30 }, { channel = "sms", after = 60, unless = "seen" }]
content.en.in_app.body = "Here"
content.en.push.body = "Here"
content.en.sms.body = "Here"
"""


@pytest.fixture(autouse=True)
def templates(pipeline):
    import_catalog(CATALOG)
    person()


@pytest.fixture
def wait(pipeline, monkeypatch):
    """Moves the senders' clock on, and lets them work."""

    def seconds(count):
        ahead.append(count)
        pass_time(seconds=count)
        pipeline.settle(within=0)

    ahead = []
    monkeypatch.setattr(
        batches, "time", SimpleNamespace(time=lambda: time.time() + sum(ahead), monotonic=time.monotonic)
    )
    return seconds


def bodies(user_id="u1"):
    return [item["body"] for item in Reader(user_id).items()]


def test_an_item_is_filed_as_text_in_quiet_hours_too_and_a_render_error_harms_no_other(pipeline):
    quiet_now()
    assert notifier.explain("note", "u1", {"text": "Hi"}).would_send
    broken, good = notify("note", "u1", {"text": "Hi", "n": 0}), notify("note", "u1", {"text": "<b>\\u0000 & 🎉"})
    pipeline.settle()
    assert results(broken) + results(good) == [("in_app", "failed", "render_error"), ("in_app", "sent", None)]
    (item,) = Reader().items()
    assert (item["title"], item["url"]) == ("For Name 1", "https://shop.example.com/notes")
    assert item["body"] == item["data"]["text"] == "<b>\\u0000 & 🎉"
    assert item["id"] == str(Delivery.objects.get(status="sent").id)


def test_text_that_postgres_refuses_fails_one_item_and_not_its_batch(pipeline):
    import_catalog(CATALOG.replace("6 // n", r"['', '', '\\x00', '\\ud800'][n]"))
    broken = [notify("note", "u2", {"text": "Hi", "n": n}) for n in (2, 3)]
    notify("note", "u1", {"text": "Hi"})
    pipeline.plan()
    posting.Poster("in_app.normal").turn(0)
    assert ([state(one) for one in broken], bodies()) == ([("failed", "render_error")] * 2, ["Hi"])


def test_a_batch_that_is_slow_to_check_still_files_something(pipeline, monkeypatch):
    monkeypatch.setattr(posting, "BATCH_SECONDS", 0)
    notify("note", "u1", {"text": "Hi"})
    pipeline.plan()
    posting.Poster("in_app.normal").turn(0)
    assert bodies() == ["Hi"]


def test_a_paused_item_waits_and_obeys_a_choice_made_meanwhile(pipeline):
    call_command("pause", "lane", "in_app.normal")
    unwanted, wanted = (notify("note", user_id, {"text": "Hi"}) for user_id in ("u1", "stranger"))
    pipeline.settle()
    assert (state(wanted), bodies("stranger")) == (("queued", "paused"), [])
    notifier.set_preferences("u1", categories={"talk": {"in_app": False}})
    call_command("resume", "lane", "in_app.normal")
    pipeline.settle()
    assert (state(unwanted), bodies(), bodies("stranger")) == (("suppressed", "opted_out"), [], ["Hi"])
    assert [outlook.reason for outlook in notifier.explain("note", "u1", {"text": "Hi"}).channel_results] == [
        "opted_out"
    ]


def test_a_digest_is_one_item_and_so_is_what_went_over_a_cap(pipeline):
    for _ in range(5):
        notify("applause", "u1")
        notify("note", "u1", {"text": "Hi"})
    pipeline.settle()
    assert bodies() == ["Hi", "Hi"]
    later(minutes=61)
    pipeline.settle()
    assert sorted(bodies()) == ["5 claps", "Hi", "Hi", "You missed 3 notifications."]


def test_a_secret_cannot_go_in_an_inbox():
    secret = '[templates.pin]\ncategory = "transactional"\nparams.pin = { example = "1", secret = true }\n'
    with pytest.raises(Invalid, match="in-app content cannot have a secret"):
        import_catalog(secret + 'content.en.in_app.body = "{{ pin }}"')


def test_an_unacknowledged_item_is_followed_by_a_push_and_then_a_text(sandbox, wait):
    accepted = notify("arrival", "u1")
    for seconds, sent in ((0, []), (30, ["push"]), (30, ["push", "sms"])):
        wait(seconds)
        assert (bodies(), [message.channel for message in sandbox.received()]) == (["Here"], sent)
    assert results(accepted) == [(channel, "sent", None) for channel in ("in_app", "push", "sms")]


def test_delivered_stops_the_push_and_only_seen_stops_the_text(sandbox, wait):
    accepted = {word: notify("arrival", "u1") for word in ("delivered", "opened", "seen", "read")}
    wait(0)
    for word, one in accepted.items():
        id_ = str(Delivery.objects.get(notification=one.id, channel="in_app").id)
        assert Reader("u2").post("receipts", delivery_id=id_, event="opened").status_code == 404
        if word in marking.MARKS:
            Reader().mark(word, ids=[id_])
        else:
            assert Reader().post("receipts", delivery_id=id_, event=word).status_code == 202
    wait(0)
    wait(60)
    for word, one in accepted.items():
        text = ("sent", None) if word == "delivered" else ("suppressed", "not_needed")
        assert [result[1:] for result in results(one)] == [("delivered", None), ("suppressed", "not_needed"), text]
    assert [message.channel for message in sandbox.received()] == ["sms"]


def test_marking_a_range_opens_each_delivery_in_it(pipeline, monkeypatch):
    monkeypatch.setattr(marking, "CHUNK", 2)
    for _ in range(6):
        notify("arrival", "u1")
    pipeline.settle(within=0)
    newest, *rest = (item["id"] for item in Reader().items())
    Reader().mark("seen", up_to=rest[0])
    Reader().mark("archive", ids=[newest])
    pipeline.settle(within=0)
    opened = Delivery.objects.filter(status="delivered", opened_at__isnull=False)
    assert {str(delivery.id) for delivery in opened} == set(rest)
