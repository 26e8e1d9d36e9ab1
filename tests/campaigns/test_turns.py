"""Steering and chunks, one turn at a time."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from django.db import OperationalError, connection, transaction
from django.db.models import F
from django.utils import timezone
from h3.api import basic_int as h3

import notifier
from apps.campaigns import choosing, chunks, lifecycle, timing
from apps.campaigns.models import Campaign
from apps.campaigns.steering import Steering
from apps.delivery import pauses, waiting
from apps.delivery.models import DeadLetter, Pause, Waiting
from apps.history.ids import new_ids
from apps.history.models import Delivery, Notification
from apps.recipients import topics
from apps.recipients.locations import RESOLUTION
from apps.recipients.models import Location, Recipient, StaffAction
from notifier import sql
from notifier.errors import Conflict, Invalid
from tests.campaigns.crowds import crowd, started, status
from tests.pipeline import pass_time

pytestmark = pytest.mark.usefixtures("catalog")

HOURLY = {"cron": "0 * * * *"}


def unheard(track, *, plenty):
    pass


def steer(priority="low"):
    return Steering(f"plan.{priority}/campaigns", unheard).turn(0).resume_from


def plan():
    while chunks.ChunkPlanner("plan.low/chunks", {("push", "fcm")}, unheard).turn(0).resume_from:
        pass


def end_deliveries(outcome="sent"):
    Waiting.objects.filter(track__startswith="push").delete()
    Delivery.objects.filter(status="queued").update(status=outcome)


def rounds(count, outcome="sent"):
    """Without an outcome, no sender is at work."""
    for _ in range(count):
        Waiting.objects.filter(track__endswith="campaigns").update(due_at=F("due_at") - timedelta(days=2))
        steer()
        plan()
        if outcome:
            end_deliveries(outcome)


def seconds_to_next_turn(campaign):
    return (Waiting.objects.get(pk=campaign.pk).due_at - timezone.now()).total_seconds()


def told(campaign):
    return sorted(Notification.objects.filter(campaign_id=campaign.pk).values_list("user_id", flat=True))


@pytest.mark.parametrize("stage", ["steering", "chunks"])
def test_a_campaign_that_raises_holds_up_no_other_and_goes_on_when_mended(stage, caplog):
    ids = crowd(2)
    broken = started()
    if stage == "chunks":
        steer()
    Campaign.objects.update(request="{}")
    other = started()
    for _ in range(3):
        steer()
        plan()
    assert (told(broken), told(other)) == ([], ids)
    assert "will be tried again" in caplog.text
    Campaign.objects.filter(pk=broken.pk).update(request=broken.request)
    pass_time(minutes=2)
    rounds(6)
    assert (told(broken), status(broken)) == (ids, "finished")


def test_steering_does_not_wait_for_a_campaign_that_is_being_changed(transactional_db):
    """It holds the row in the waiting room that the change needs next."""

    def take_turn():
        try:
            with transaction.atomic():
                sql.run("SET LOCAL lock_timeout = '1s'")
                steer()
        finally:
            connection.close()

    campaign = started()
    with transaction.atomic(), ThreadPoolExecutor() as other:
        Campaign.objects.select_for_update(no_key=True).get()
        other.submit(take_turn).result()
    assert Waiting.objects.get(pk=campaign.pk).tries == 0


def test_a_turn_does_not_write_the_plan_again(django_assert_max_num_queries):
    crowd(1)
    started(exclude=["somebody-excluded"])
    with django_assert_max_num_queries(100) as queries:
        steer()
    [update] = [query["sql"] for query in queries if 'UPDATE "notifier_campaigns_campaign"' in str(query["sql"])]
    assert "somebody-excluded" not in update


def hold(count, mark):
    entries = [waiting.Entry(id_, "push.low/fcm", wait=3600, held_by=mark) for id_ in new_ids(count)]
    waiting.add(entries)
    return Waiting.objects.filter(held_by=mark)


def interrupt(execute, statement, *arguments):
    if statement.startswith('UPDATE "notifier_delivery_waiting"') and '"held_by" = NULL' in statement:
        raise OperationalError
    return execute(statement, *arguments)


def test_a_resume_that_is_cut_short_still_frees_what_was_held():
    campaign = lifecycle.pause(started().pk)
    held = hold(2, f"campaign {campaign.pk}")
    lifecycle.resume(campaign.pk)
    with connection.execute_wrapper(interrupt):
        steer()
    assert held.count() == 2
    rounds(1, None)
    assert (held.count(), Pause.objects.count()) == (0, 0)


def test_workers_free_a_large_backlog_once_even_if_it_is_held_again(monkeypatch):
    monkeypatch.setattr(pauses, "CHUNK", 4)
    pauses.pause("template", "offer")
    other, held = hold(5, "template receipt"), hold(14, "template offer")
    pauses.resume("template", "offer")
    assert 0 < held.count() < 14
    with connection.execute_wrapper(interrupt):
        while not Waiting.objects.filter(tries=1).exists():
            assert steer("high")
    pass_time(seconds=1)
    freed = set()
    while True:
        due = Waiting.objects.filter(track="push.low/fcm", held_by=None, due_at__lte=timezone.now())
        freed.update(due.values_list("pk", flat=True))
        due.update(held_by="template offer")
        if not steer("high"):
            break
    assert (len(freed), other.count(), Waiting.objects.count()) == (14, 5, 19)


def test_freeing_ends_although_new_work_keeps_coming(monkeypatch):
    monkeypatch.setattr(pauses, "CHUNK", 2)
    held = hold(6, "template offer")
    pauses.release("template", ["offer"])
    for _ in range(4):
        hold(5, None)
        steer("high")
    assert (held.count(), steer("high")) == (0, None)


def test_a_low_rate_piles_nothing_up_while_no_sender_works():
    crowd(20)
    campaign = started(rate=0.1)
    rounds(4, None)
    assert len(told(campaign)) == 1


def test_pausing_and_resuming_does_not_beat_the_rate():
    crowd(3)
    campaign = started(rate=0.01)
    rounds(1)
    lifecycle.pause(campaign.pk)
    lifecycle.resume(campaign.pk)
    assert seconds_to_next_turn(campaign) > 60


def test_a_turn_that_polling_found_late_does_not_lower_the_rate():
    crowd(3)
    campaign = started(rate=0.5)
    pass_time(seconds=0.45)
    steer()
    assert seconds_to_next_turn(campaign) < 1.56


def test_a_run_is_skipped_while_the_one_before_is_still_choosing():
    crowd(3)
    series = started(repeat=HOURLY, rate=0.001)
    for _ in range(2):
        Campaign.objects.filter(pk=series.pk).update(next_at=timezone.now())
        Waiting.objects.filter(pk=series.pk).update(due_at=timezone.now())
        while steer():
            pass
    assert series.runs.count() == 1
    assert Campaign.objects.get(pk=series.pk).next_at > timezone.now()


def test_the_first_run_may_be_at_the_scheduled_moment():
    moment = (datetime.now(UTC) + timedelta(days=2)).replace(minute=0, second=0, microsecond=0)
    assert started(repeat=HOURLY, scheduled_for=moment).next_at == moment


def test_a_repeat_that_its_zone_always_skips_is_refused():
    with pytest.raises(Invalid, match=r"repeat\.cron"):
        started(repeat={"cron": "* 2 * 3 SUN#2", "timezone": "America/New_York"})


def test_a_local_time_finishes_although_people_keep_joining():
    crowd(1, prefix="z")
    campaign = started(local_time="2020-01-01T09:00")
    for prefix in "yxwv":
        rounds(1)
        crowd(1, prefix=prefix)
    assert status(campaign) == "finished"


def test_each_zone_starts_as_gently_as_the_first(monkeypatch):
    crowd(1, prefix="e", timezone="Asia/Tokyo")
    crowd(60, prefix="w", timezone="Pacific/Honolulu")
    local = datetime.now(UTC).replace(tzinfo=None)
    campaign = started(local_time=local.isoformat())
    rounds(2)
    monkeypatch.setattr(timezone, "now", lambda: timing.moments_of(local)["Pacific/Honolulu"])
    rounds(1)
    assert len(told(campaign)) == 51


def test_a_topic_send_is_as_old_as_its_request():
    [id_] = crowd(1)
    accepted = notifier.notify_topic("offer", "news", collapse_key="score")
    notifier.notify("offer", id_, collapse_key="score")
    rounds(1)
    older, newer = Notification.objects.get(campaign_id=accepted.id), Notification.objects.get(campaign_id=None)
    assert older.starts_at < newer.starts_at
    assert older.expires_at < newer.expires_at


def test_somebody_who_is_erased_after_being_chosen_leaves_no_trace():
    gone, kept = crowd(2)
    campaign = started()
    steer()
    Recipient.objects.filter(pk=gone).delete()
    plan()
    assert told(campaign) == list(Delivery.objects.values_list("user_id", flat=True)) == [kept]


def failed_campaign(**fields):
    campaign = started(**fields)
    rounds(3, "failed")
    return campaign


def test_sending_again_skips_what_support_has_resent_or_is_being_replayed(monkeypatch):
    monkeypatch.setattr(choosing, "SCAN", 2)
    resent, replayed, *rest = crowd(5)
    campaign = failed_campaign()
    first, second = (Delivery.objects.get(user_id=id_) for id_ in (resent, replayed))
    StaffAction.objects.create(kind=StaffAction.Kind.RESEND, user_id=resent, notification_id=first.notification_id)
    DeadLetter.objects.create(delivery=second)

    def replay_first(execute, statement, *arguments):
        if statement.startswith('DELETE FROM "notifier_delivery_deadletter"'):
            Delivery.objects.filter(pk=second.pk).update(status="queued")
        return execute(statement, *arguments)

    again = lifecycle.resend(campaign.pk)
    with connection.execute_wrapper(replay_first):
        rounds(5)
    assert (told(again), status(again)) == (rest, "finished")


def test_what_has_expired_cannot_be_sent_again():
    crowd(1)
    campaign = failed_campaign(expires_at=timezone.now())
    with pytest.raises(Conflict, match="expire"):
        lifecycle.resend(campaign.pk)


def rows_read():
    counters = "pg_stat_get_xact_tuples_returned(oid)"
    return sql.run(f"SELECT sum({counters}) FROM pg_class WHERE relname ^@ 'notifier_'")[0][0]


def test_a_page_of_people_reads_about_a_page_whatever_the_statistics_say():
    sql.run(f"INSERT INTO {Recipient._meta.db_table} (user_id) SELECT md5(n::text) FROM generate_series(1, 3000) n")
    ids = sorted(Recipient.objects.values_list("pk", flat=True))
    for number in range(0, 3000, 30):
        topics.add_known(f"topic{number}", ids[number : number + 30])
    here = {"lat": 1.0, "lng": 1.0, "cell": h3.latlng_to_cell(1, 1, RESOLUTION)}
    Location.objects.bulk_create(
        Location(pk=id_, reported_at=timezone.now() - timedelta(days=9), **here) for id_ in ids
    )
    sql.run("ANALYZE notifier_recipients_recipient, notifier_recipients_subscriber, notifier_recipients_location")
    topics.add_known("news", ids)
    Location.objects.update(reported_at=timezone.now())
    for audience in ({"topic": "news"}, {"area": {"lat": 1, "lng": 1, "radius_km": 1}}):
        campaign = started(audience=audience)
        rounds(2)
        before = rows_read()
        Campaign.objects.update(window=50)
        pass_time(seconds=2)
        steer()
        assert rows_read() - before < 2500, audience
        assert Campaign.objects.get(pk=campaign.pk).people > len(told(campaign))
        Waiting.objects.all().delete()
