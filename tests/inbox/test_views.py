"""The list, the marks, and the count that goes with them."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import notifier
from apps.history.ids import new_ids
from apps.inbox import marking, reading, removing
from apps.inbox.models import Inbox, Item
from tests.inbox.clients import Reader, arrive

pytestmark = pytest.mark.django_db


def unread_in(items):
    return sum(item["read_at"] is None for item in items)


def test_reading_up_to_the_newest_listed_item_leaves_one_that_came_since():
    reader = Reader()
    arrive(3)
    listed = reader.get()["results"]
    (fourth,) = arrive()
    assert reader.mark("read", up_to=listed[0]["id"]) == 1
    page = reader.get()
    assert (page["unread"], len(page["results"])) == (1, 4)
    assert [item["id"] for item in page["results"] if not item["read_at"]] == [fourth]


def test_an_item_that_arrives_late_with_an_older_id_is_still_the_newest():
    reader, (late, early) = Reader(), new_ids(2)
    arrive(ids=[early])
    arrive(ids=[late])
    assert reader.mark("read", up_to=early) == 1
    assert [item["id"] for item in reader.items()] == [late, early]


def test_pages_run_from_the_newest_and_archived_items_have_their_own():
    reader = Reader()
    assert reader.get() == {"results": [], "next": None, "unread": 0}
    ids = arrive(7)[::-1]
    assert reader.mark("archive", ids=ids[1:4]) == 4
    assert [item["id"] for item in reader.items(limit=2)] == ids[:1] + ids[4:]
    assert [item["id"] for item in reader.items(limit=2, archived="true")] == ids[1:4]
    assert reader.get(limit=4)["next"] is None
    first = reader.items()[0]
    assert first.pop("created_at").endswith("Z")
    assert first == {
        "id": ids[0],
        "title": "Title",
        "body": "Body",
        "url": "",
        "data": {"n": "1"},
        "seen_at": None,
        "read_at": None,
    }


@pytest.mark.parametrize(
    "body",
    [{}, {"ids": [], "up_to": str(uuid.uuid4())}, {"ids": ["7"]}, {"up_to": 7}, {"ids": new_ids(1001)}, {"all": True}],
    ids=lambda body: str(body)[:20],
)
def test_a_bad_selection_is_refused(body):
    assert Reader().post("inbox/read", **body).status_code == 422


@pytest.mark.parametrize(
    "query", [{"cursor": "x"}, {"cursor": 2**63}, {"limit": 201}, {"archived": "?"}, {"user": "u2"}]
)
def test_a_bad_query_is_refused_by_name(query):
    assert [error["field"] for error in Reader().get(**query)["errors"]] == list(query)


def test_the_switches_show_defaults_under_the_persons_choices(catalog):
    notifier.set_preferences("u1", categories={"social": {"in_app": False}})
    answer = Reader().http.get("/api/v1/inbox/preferences").json()
    channels = {category["key"]: category["channels"] for category in answer["categories"]}
    assert (answer["user_id"], answer["opted_out"], sorted(channels)) == ("u1", False, ["marketing", "social"])
    assert channels["marketing"] == {"email": True, "sms": False, "push": True, "in_app": True}
    assert channels["social"]["in_app"] is False


STEPS = st.lists(
    st.tuples(
        st.sampled_from(["arrive", *marking.MARKS]), st.booleans(), st.lists(st.integers(0, 30), min_size=1, max_size=5)
    ),
    max_size=12,
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(STEPS)
def test_the_count_matches_the_list_after_any_marks_and_arrivals(monkeypatch, steps):
    monkeypatch.setattr(marking, "CHUNK", 2)
    with transaction.atomic():
        reader, ids, seen, read, archived = Reader(), arrive(5), set(), set(), set()
        for name, ranged, picks in steps:
            if name == "arrive":
                ids += arrive(len(picks))
                continue
            named = [ids[pick % len(ids)] for pick in picks]
            chosen = set(ids[: ids.index(named[0]) + 1]) - archived if ranged else set(named)
            answer = reader.mark(name, **{"up_to": named[0]} if ranged else {"ids": named})
            seen |= chosen if name in ("seen", "read") else set()
            read = read | chosen if name == "read" else read - chosen if name == "unread" else read
            archived |= chosen if name == "archive" else set()
            page = reader.get(limit=200)
            assert answer == page["unread"] == unread_in(page["results"])
            assert [(item["id"], bool(item["seen_at"]), bool(item["read_at"])) for item in page["results"]] == [
                (id_, id_ in seen, id_ in read) for id_ in reversed(ids) if id_ not in archived
            ]
        transaction.set_rollback(True)


def test_the_count_matches_the_list_while_others_write(transactional_db):
    ids = arrive(5)

    def write(seed):
        dice, reader = random.Random(seed), Reader()
        try:
            for _ in range(25):
                name = dice.choice(["arrive", "arrive", "remove", *marking.MARKS])
                if name == "arrive":
                    ids.extend(arrive(2))
                elif name == "remove":
                    sum(removing.older_than(timezone.now() - timedelta(seconds=0.2)))
                else:
                    reader.mark(name, **dice.choice([{"ids": ids[-3:]}, {"up_to": dice.choice(ids)}]))
                page = reading.listing("u1", None, 1000, archived=False)
                assert page["unread"] == unread_in(page["results"])
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(4)))


def test_a_long_inbox_is_listed_followed_and_marked_without_reading_it_all():
    def rows_read():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = %s",
                [Item._meta.db_table],
            )
            return cursor.fetchone()[0]

    reader, ids = Reader(), arrive(6000)
    reader.mark("archive", up_to=ids[2999])
    assert reader.mark("read", up_to=ids[-3]) == 2
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE notifier_inbox_item; SET LOCAL enable_seqscan TO DEFAULT")
    before = rows_read()
    reader.get(), reader.get(archived="true")
    assert reading.news([reading.Place("u1", None)])[0].items[0]["id"] == ids[3000]
    reader.mark("seen", up_to=ids[-1])
    assert reader.mark("read", up_to=ids[-1]) == 0
    assert 150 < rows_read() - before < 300


def test_removing_keeps_counts_true_and_leaves_nothing_of_an_erased_person(monkeypatch):
    monkeypatch.setattr(removing, "CHUNK", 2)
    reader, old = Reader(), arrive(5)
    arrive(3, "u2"), arrive(3, "u3")
    reader.mark("read", ids=old[:1]), reader.mark("archive", ids=old[2:3])
    held_back = new_ids(1)
    moment = timezone.now() + timedelta(milliseconds=2)
    while timezone.now() < moment:
        pass
    young = arrive(ids=held_back) + arrive(2)
    arrive(2, "u2")

    assert removing.of_users(["u2", "nobody"]) == 5
    counts = list(removing.older_than(moment))
    assert (sum(counts), max(counts)) == (8, 2)
    assert sorted(map(str, Item.objects.values_list("pk", flat=True))) == young
    assert list(Inbox.objects.values_list("user_id", "unread")) == [("u1", 3)]
