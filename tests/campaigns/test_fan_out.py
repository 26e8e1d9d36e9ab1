import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from django.db.models import Sum

import notifier
from apps.campaigns import lifecycle, results
from apps.campaigns.models import Campaign, Chunk
from apps.catalog.importing import import_catalog
from apps.delivery.models import DeadLetter, Pause, Waiting
from apps.history import tallies
from apps.history.models import Delivery, Notification
from apps.recipients import links
from apps.recipients.models import Recipient
from tests.campaigns.crowds import counts, crowd, finish, started, status
from tests.pipeline import pass_time, person, until
from tests.respect import quiet_now

LETTERS = """
[templates.letter_a]
category = "marketing"
content.en.email.subject = "A for {{ recipient.name }}"
content.en.email.body = "Hi {{ recipient.name }}. [Stop]({{ unsubscribe_url }})"

[templates.letter_b]
category = "marketing"
params = { code = { example = "X" } }
content.en.email = { subject = "B {{ code }}", body = "Hi" }
"""


def sent(sandbox):
    return {address: count for address, (count, _) in sandbox.arrivals().items()}


def test_each_person_gets_their_own_name_link_and_unsubscribe_header(pipeline, sandbox):
    import_catalog(LETTERS)
    ids = crowd(30)
    finish(pipeline, started(template_id="letter_a", channels=None))
    mail = {message.to.partition("@")[0]: message for message in sandbox.received("email")}
    assert sorted(mail) == ids
    for id_, message in mail.items():
        assert (message.subject, f"Hi Name {id_}." in message.html) == (f"A for Name {id_}", True)
        header = message.headers["List-Unsubscribe"].strip("<>")
        assert header in re.findall('href="([^"]+)"', message.html)
        assert links.subscription_of(header.rpartition("/")[2]).user_id == id_


def test_consent_and_quiet_hours_apply_and_it_finishes_only_when_every_row_is_final(pipeline, sandbox):
    ids = crowd(150)
    notifier.set_preferences(ids[0], opted_out=True)
    quiet_now(ids[1])
    campaign = started()
    pipeline.run(lambda: results.results(campaign).counts["sent"] == 148 and Campaign.objects.get().as_of is None)
    assert (status(campaign), counts(campaign)) == ("running", {"sent": 148, "suppressed": 1, "queued": 1})
    tallies.fold()
    notifier.set_preferences(ids[1], quiet_hours=None)
    pass_time(hours=3)
    finish(pipeline, campaign)
    assert counts(campaign) == {"sent": 149, "suppressed": 1}
    assert sent(sandbox) == {f"{id_}-device": 1 for id_ in ids[1:]}
    assert not Waiting.objects.exists()


def test_a_pause_a_restart_and_two_resumes_send_each_once(processes, sandbox, api):
    ids = crowd(200)
    worker = processes.start("worker")
    plan = {"name": "n", "template_id": "offer", "channels": ["push"], "audience": {"all": True}, "rate": 100}
    path = f"campaigns/{api('POST', 'campaigns', plan).json()['id']}"
    assert api("POST", f"{path}/start").json()["status"] == "running"
    until(lambda: len(sent(sandbox)) >= 60, 60)
    assert api("POST", f"{path}/pause").json()["status"] == "paused"
    worker.terminate()
    assert worker.wait(30) == 0
    before = len(sent(sandbox))
    processes.start("worker")
    person()
    notifier.notify("receipt", "u1", {"ref": 1}, channels=["sms"])
    until(lambda: not Waiting.objects.filter(held_by=None).exists(), 60)
    assert before == len(sent(sandbox)) - 1 < 200
    Recipient.objects.filter(pk="u1").delete()
    assert [api("POST", f"{path}/resume").status_code for _ in range(2)] == [200, 200]
    until(lambda: api("GET", path).json()["status"] == "finished")
    assert counts(Campaign.objects.get()) == {"sent": 200}
    assert [sent(sandbox)[f"{id_}-device"] for id_ in ids] == [1] * 200
    assert not Pause.objects.exists()


def test_a_pause_holds_what_was_already_queued(pipeline, sandbox):
    crowd(10)
    campaign = started()
    pipeline.run(lambda: Delivery.objects.count() == 10, ["plan.low"])
    lifecycle.pause(campaign.pk)
    pipeline.settle()
    assert (sent(sandbox), set(Delivery.objects.values_list("reason", flat=True))) == ({}, {"paused"})
    lifecycle.resume(campaign.pk)
    finish(pipeline, campaign)
    assert counts(campaign) == {"sent": 10}


def test_cancelling_stops_the_fan_out_and_what_waits(pipeline, sandbox):
    ids = crowd(500)
    quiet_now(ids[0])
    campaign = started()
    pipeline.run(Delivery.objects.exists, ["plan.low"])
    lifecycle.cancel(campaign.pk)
    pipeline.run(lambda: not Waiting.objects.exists())
    assert (sent(sandbox), status(campaign), counts(campaign)) == ({}, "cancelled", {"suppressed": 50})
    assert not Pause.objects.exists()


def test_a_small_campaign_and_a_code_pass_a_large_one_on_a_slow_provider(pipeline, providers, sandbox):
    providers("sendgrid", sendgrid={"rate": 40})
    crowd(5000)
    few = crowd(3, "few", "f")
    large = started(channels=["email"])
    pipeline.run(lambda: len(sent(sandbox)) > 20)
    small = started(channels=["email"], audience={"topic": "few"})
    code = notifier.notify("code", few[0], {"code": "1"}, channels=["email"])
    finish(pipeline, small)
    assert notifier.status(code.id).status == "sent"
    unplanned = Chunk.objects.aggregate(people=Sum("size", default=0))["people"]
    assert Notification.objects.filter(campaign_id=large.pk).count() + unplanned < 600


def test_its_rate_paces_it(pipeline, sandbox):
    crowd(30)
    campaign = started(rate=1)
    for people in (1, 2):
        pipeline.run(lambda people=people: len(sent(sandbox)) >= people)
    campaign.refresh_from_db()
    assert 2 <= campaign.people <= 2 + (datetime.now(UTC) - campaign.started_at).total_seconds()


def test_it_keeps_the_version_that_it_started_with(pipeline, sandbox):
    import_catalog(LETTERS)
    crowd(2)
    campaign = started(template_id="letter_a", channels=None)
    import_catalog(LETTERS.replace("A for", "New for"))
    finish(pipeline, campaign)
    assert {message.subject[:5] for message in sandbox.received("email")} == {"A for"}


def test_variants_are_counted_apart(hooked, sandbox, client):
    import_catalog(LETTERS)
    ids = crowd(60)
    for id_ in ids[:20]:
        sandbox.fate(f"{id_}@example.com", "clicked")
    variants = [{"template_id": "letter_a", "weight": 2}, {"template_id": "letter_b"}]
    campaign = started(template_id=None, channels=None, variants=variants, template_params={"code": "X"})
    finish(hooked, campaign)
    hooked.hear_all()
    mail = {letter: [m for m in sandbox.received("email") if m.subject[0] == letter] for letter in "AB"}
    for _ in range(2):
        client.post(urlsplit(mail["B"][0].headers["List-Unsubscribe"].strip("<>")).path)
    found = results.results(campaign).variants
    for variant, messages, unsubscribed in zip(found, mail.values(), (0, 1), strict=True):
        clicked = sum(message.to.partition("@")[0] in ids[:20] for message in messages)
        assert (variant.sent, variant.delivered) == (len(messages), len(messages))
        assert (variant.clicked, variant.unsubscribed) == (clicked, unsubscribed)
    assert counts(campaign) == {"delivered": 60}


def test_sending_again_reaches_only_those_it_surely_failed_for(pipeline, providers, sandbox):
    providers("smtp")
    refused, exhausted, doubted, fine = (f"{id_}@example.com" for id_ in crowd(4))
    sandbox.script(refused, "bad_message")
    sandbox.script(exhausted, *["unavailable"] * 12)
    sandbox.script(doubted, "lose_reply")
    campaign = started(channels=["email"])
    finish(pipeline, campaign)
    assert (counts(campaign), DeadLetter.objects.count()) == ({"sent": 1, "failed": 3}, 1)
    again = lifecycle.resend(campaign.pk)
    assert lifecycle.resend(campaign.pk).pk == again.pk
    finish(pipeline, again)
    assert sent(sandbox) == dict.fromkeys((refused, exhausted, doubted, fine), 1)
    assert (counts(again), DeadLetter.objects.count()) == ({"sent": 2}, 0)


def test_a_local_time_reaches_each_zone_in_turn_and_a_traveller_once(pipeline, sandbox, monkeypatch):
    east, west = crowd(2, prefix="e", timezone="Asia/Tokyo"), crowd(2, prefix="w", timezone="Pacific/Honolulu")
    local = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
    campaign = started(local_time=local.isoformat())
    due = local.replace(tzinfo=UTC) + timedelta(hours=10)
    pipeline.run(lambda: Campaign.objects.get().next_at == due and len(sent(sandbox)) == 2)
    assert sorted(sent(sandbox)) == [f"{id_}-device" for id_ in east]
    notifier.set_recipient(east[0], timezone="Pacific/Honolulu")
    notifier.set_recipient(west[0], timezone="Asia/Tokyo")
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime.now(UTC) + timedelta(hours=10))
    pass_time(hours=10)
    finish(pipeline, campaign)
    assert sent(sandbox) == {f"{id_}-device": 1 for id_ in east + west}


def test_a_repeating_campaign_runs_once_for_all_that_it_missed(pipeline, sandbox):
    crowd(3)
    series = started(repeat={"cron": "0 9 1 1 *", "timezone": "America/New_York"})
    assert series.status == "scheduled"
    for runs in (1, 2):
        Campaign.objects.filter(pk=series.pk).update(next_at=datetime.now(UTC) - timedelta(days=800))
        pass_time(days=400)
        pipeline.run(lambda runs=runs: series.runs.filter(status="finished").count() == runs)
    assert (series.runs.count(), status(series), counts(series)) == (2, "scheduled", {"sent": 6})
    assert lifecycle.cancel(series.pk).status == "cancelled"
    pipeline.run(lambda: not Waiting.objects.exists())
