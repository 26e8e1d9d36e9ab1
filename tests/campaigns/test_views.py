import pytest
from django.db import transaction

import notifier
from apps.campaigns.models import Campaign
from apps.delivery.models import Waiting
from apps.history.models import Delivery
from tests.campaigns.crowds import crowd
from tests.respect import later

PLAN = {"name": "Spring", "template_id": "receipt", "template_params": {"ref": 1}, "audience": {"all": True}}


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"audience": {}}, "audience"),
        ({"template_id": "nothing"}, "template_id"),
        ({"template_id": None}, "template_id"),
        ({"template_params": {}}, "template_params.ref"),
        ({"template_params": {"ref": "\x00"}}, "template_params.ref"),
        ({"priority": "critical"}, "priority"),
        ({"template_id": "code", "priority": "high", "template_params": {"code": "1"}}, "template_id"),
        ({"template_id": None, "variants": [{"template_id": "receipt"}] * 2}, "variants"),
        ({"scheduled_for": "2027-07-09T09:00:00"}, "scheduled_for"),
        ({"local_time": "2027-07-09T09:00:00Z"}, "local_time"),
        ({"repeat": {"cron": "* * * * * *"}}, "repeat.cron"),
        ({"repeat": {"cron": "0 9 31 2 *"}}, "repeat.cron"),
        ({"repeat": {"cron": "0 9 * * *", "timezone": "Mars/Base"}}, "repeat.timezone"),
        ({"rate": 0}, "rate"),
        ({"channels": ["in_app"]}, "channels"),
    ],
)
def test_a_bad_campaign_is_refused_by_field(api, change, field):
    answer = api("POST", "campaigns", PLAN | change)
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (422, field)
    assert not Campaign.objects.exists()


def test_an_event_id_makes_creating_idempotent(api):
    first, second = (api("POST", "campaigns", PLAN | {"event_id": "e"}) for _ in range(2))
    assert (first.status_code, first.json()["status"], first.json()) == (201, "draft", second.json())
    assert second["Idempotent-Replayed"] == "true"
    for change in ({"template_params": {"ref": 2}}, {"audience": {"topic": "t"}}, {"template_id": "offer"}):
        assert api("POST", "campaigns", PLAN | {"event_id": "e"} | change).status_code == 409
    assert not Waiting.objects.exists()


def test_each_action_is_taken_only_where_it_makes_sense(api):
    path = f"campaigns/{api('POST', 'campaigns', PLAN).json()['id']}"
    walk = [
        ("pause", 409), ("resume", 409), ("resend", 409), ("start", "running"), ("start", "running"),
        ("pause", "paused"), ("start", 409), ("resume", "scheduled"), ("cancel", "cancelled"),
        ("cancel", "cancelled"), ("resume", 409), ("start", 409),
    ]  # fmt: skip
    assert [(action, api("POST", f"{path}/{action}").json()["status"]) for action, _ in walk] == walk
    assert api("GET", "campaigns/nothing").status_code == 404


def test_a_topic_send_reaches_each_subscriber_once_but_the_excluded(pipeline, sandbox, api):
    ids = crowd(5)
    crowd(2, "other", "o")
    body = {"template_id": "receipt", "template_params": {"ref": 1}, "channels": ["push"], "event_id": "e"}
    first = api("POST", "topics/news/notifications", body | {"exclude": ids[:1]})
    again = notifier.notify_topic("receipt", "news", {"ref": 1, "undeclared": 2}, event_id="e")
    assert (first.status_code, first.json()["campaign_id"], again.replayed) == (202, again.id, True)
    assert api("POST", "topics/news/notifications", body | {"template_params": {"ref": 2}}).status_code == 409
    assert api("POST", "topics/news/notifications", body | {"user_id": "u"}).status_code == 422
    pipeline.run(lambda: not Waiting.objects.exists())
    assert sorted(message.to for message in sandbox.received()) == [f"{id_}-device" for id_ in ids[1:]]


def test_a_topic_send_follows_its_transaction_and_can_be_cancelled(pipeline, sandbox):
    crowd(3)
    with transaction.atomic():
        notifier.notify_topic("offer", "news")
        with pytest.raises(notifier.InvalidNotification, match="priority"):
            notifier.notify_topic("code", "news", {"code": "1"})
        assert Campaign.objects.count() == 1
        transaction.set_rollback(True)
    by_id = notifier.notify_topic("offer", "news")
    notifier.notify_topic("offer", "news", cancel_key="k", channels=["push"])
    assert notifier.cancel(notification_id=by_id.id) == notifier.Cancellation(1, 0)
    pipeline.run(lambda: Delivery.objects.count() == 3, ["plan.low"])
    assert notifier.cancel("k") == notifier.Cancellation(3, 0)
    pipeline.run(lambda: not Waiting.objects.exists())
    assert sandbox.received() == []


def test_a_topic_send_of_a_digest_template_is_gathered(pipeline, respect, sandbox):
    crowd(2)
    for who in "AB":
        notifier.notify_topic("like", "news", {"who": who})
    pipeline.run(lambda: Campaign.objects.filter(status="finished").count() == 2)
    later(minutes=11)
    pipeline.settle()
    assert [message.title for message in sandbox.received()] == ["2 likes"] * 2
