from urllib.parse import quote

import pytest

import notifier
from apps.recipients import topics
from apps.recipients.models import Recipient, Subscriber
from tests.intake.callers import refused


def members():
    return sorted(Subscriber.objects.values_list("topic", "recipient_id"))


@pytest.mark.parametrize("user_id", ["u1", "gid://shop/Customer/7", "a/subscribers/b"])
def test_joining_and_leaving_can_be_repeated(api, user_id):
    topics.subscribe("other", [user_id])
    path = f"topics/order:7/subscribers/{quote(user_id, safe='')}"
    assert [api("PUT", path).status_code for _ in range(2)] == [204, 204]
    assert members() == [("order:7", user_id), ("other", user_id)]
    assert [api("DELETE", path).status_code for _ in range(2)] == [204, 204]
    assert members() == [("other", user_id)]


def test_unknown_people_are_created_and_known_ones_kept(db):
    notifier.set_recipient("1", name="Ana")
    topics.subscribe("news", [1, "2", "2"])
    assert dict(Recipient.objects.values_list("pk", "name")) == {"1": "Ana", "2": ""}
    assert members() == [("news", "1"), ("news", "2")]


@pytest.mark.parametrize("key", ["a%00", "%20a", "a%0Ab", "x" * 256])
def test_a_bad_key_is_refused(api, key):
    for method in ("PUT", "DELETE"):
        assert refused(api(method, f"topics/{key}/subscribers/u1")) == "topic"
    assert not Recipient.objects.exists()


def test_a_topic_exists_while_it_has_anybody(db):
    assert topics.keys() == []
    for topic in "cab":
        topics.subscribe(topic, ["u1"])
    topics.subscribe("a", ["u2"])
    topics.unsubscribe("b", "u1")
    assert (topics.keys(), topics.keys(limit=1)) == (["a", "c"], ["a"])
