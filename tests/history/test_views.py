from uuid import uuid4

import pytest

import notifier
from notifier import notify
from tests.intake.callers import refused
from tests.pipeline import person


def test_status_is_the_best_of_the_deliveries(pipeline, api):
    person()
    path = f"notifications/{notify('offer', 'u1').id}/status"
    assert api("GET", path).json() == {"status": "queued", "reason": None, "channel_results": []}
    pipeline.settle()
    report = api("GET", path).json()
    email, sms, _ = report["channel_results"]
    assert (report["status"], report["reason"]) == ("sent", None)
    assert (email["status"], email["sent_at"][-1], email["delivered_at"]) == ("sent", "Z", None)
    assert (sms["status"], sms["reason"], sms["sent_at"]) == ("suppressed", "opted_out", None)


def test_the_overall_reason_is_the_most_telling_one(pipeline):
    accepted = notify("offer", "u1", recipient={"phone": "+12025550143"})
    pipeline.settle()
    assert notifier.status(accepted.id).reason == "opted_out"


@pytest.mark.parametrize("id_", [uuid4(), "7", "%00", "%ED%A0%80"], ids=["unknown", "short", "nul", "surrogate"])
def test_an_unknown_id_is_not_found(api, id_):
    assert api("GET", f"notifications/{id_}/status").status_code == 404
    with pytest.raises(notifier.NotFound):
        notifier.status(id_)


def test_history_pages_newest_first_and_is_not_shifted_by_new_rows(api):
    ids = [notify("offer", "u1", event_id=n).id for n in range(4)]
    other = notify("offer", "u2", event_id=0).id

    def page(query):
        body = api("GET", f"notifications?{query}").json()
        return [result["notification_id"] for result in body["results"]], body["next"]

    first, cursor = page("user_id=u1&event_id=&limit=2")
    notify("offer", "u1")
    second, end = page(f"user_id=u1&limit=2&cursor={cursor}")
    assert (first + second, end) == (ids[::-1], None)
    assert page("event_id=0") == ([other, ids[0]], None)
    assert api("GET", "notifications?user_id=%ED%A0%80").status_code == 422


@pytest.mark.parametrize("query", ["user_id=%00", "event_id=%00", "cursor=x", "limit=0", "limit=201", "user=u1"])
def test_a_bad_query_is_named(api, query):
    assert refused(api("GET", f"notifications?{query}")) == query.partition("=")[0]
