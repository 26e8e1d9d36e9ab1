import operator
import re
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.utils import timezone
from hypothesis import example, given, settings
from hypothesis import strategies as st

import notifier
from apps.campaigns.audiences import Audience
from apps.recipients import locations, topics
from apps.recipients.models import Recipient
from notifier.errors import Invalid
from notifier.validation import parse

pytestmark = pytest.mark.django_db

NOW = datetime(2027, 7, 1, tzinfo=UTC)
LISBON = {"lat": 38.72, "lng": -9.14}
VALUES = [
    5,
    "5",
    5.5,
    "5.50",
    "05",
    -1,
    10,
    "10",
    0,
    True,
    "true",
    "TRUE",
    False,
    "",
    "pro",
    "Pro",
    "%s'",
    "2027-01-31",
]
ODD = ["2026-12-01", "31/01/1999", "NaN", "1e999999", "9" * 200_000, "5\n", "٥", "1,5", [5], {"a": 5}, None]


def found(**audience):
    parsed = parse(Audience, audience)
    stored = parsed.model_dump(mode="json", exclude_none=True, by_alias=True)
    assert parse(Audience, stored) == parsed
    return sorted(parsed.people(NOW).values_list("pk", flat=True))


def test_parts_are_combined_and_each_person_comes_once():
    for user_id, plan in zip("abcd", ["pro", "pro", "free", "pro"], strict=True):
        notifier.set_recipient(user_id, attributes={"plan": plan})
    topics.subscribe("news", "abc")
    topics.subscribe("sport", "abd")
    for user_id in "acd":
        locations.report(user_id, locations.Position(**LISBON), NOW)
    assert found(all=True) == list("abcd")
    assert found(all=True, topic="news") == list("abc")
    assert found(topic="news", attributes={"plan": "pro"}) == list("ab")
    assert found(topic="news", attributes={"plan": "pro"}, area=LISBON | {"radius_km": 1}) == ["a"]
    assert found(topic="nobody") == []
    later = parse(Audience, {"topic": "news", "area": LISBON | {"radius_km": 1}}).people(NOW, after="a")
    assert [person.pk for person in later] == ["c"]


@pytest.mark.parametrize(
    ("audience", "field"),
    [
        ({}, ""),
        ({"all": False}, ""),
        ({"attributes": {}, "topic": None}, ""),
        ({"all": "no"}, "all"),
        ({"all": True, "topic": ""}, "topic"),
        ({"all": True, "topics": "news"}, "topics"),
        ({"attributes": {"plan": None}}, "attributes.plan"),
        ({"attributes": {"plan": []}}, "attributes.plan"),
        ({"attributes": {"plan": {}}}, "attributes.plan"),
        ({"attributes": {"plan": {"not": None}}}, "attributes.plan"),
        ({"attributes": {"plan": "a\x00"}}, "attributes.plan"),
        ({"attributes": {"plan": {"eq": 1}}}, "attributes.plan.eq"),
        ({"attributes": {"age": {"gt": float("nan")}}}, "attributes.age.gt"),
        ({"attributes": {"age": {"gt": True}}}, "attributes.age.gt"),
    ],
)
def test_what_says_nobody_in_particular_is_refused(audience, field):
    with pytest.raises(Invalid) as refusal:
        parse(Audience, audience)
    assert refusal.value.field == field


def test_imported_text_matches_numbers_and_truths():
    for user_id, value in {"a": 5, "b": "5", "c": True, "d": "TRUE", "e": "10", "f": "many"}.items():
        notifier.set_recipient(user_id, attributes={"2027": value})
    notifier.set_recipient("g")
    for condition, expected in [
        (5, "ab"),
        ("5", "ab"),
        (True, "cd"),
        ("true", "cd"),
        ([10, "many"], "ef"),
        ({"gt": "5"}, "e"),
        ({"gte": 5, "lt": 10}, "ab"),
        ({"not": [5, True]}, "efg"),
        ({"not": 5, "exists": True}, "cdef"),
        ({"exists": False}, "g"),
    ]:
        assert found(attributes={"2027": condition}) == list(expected), condition


def text_of(value):
    return str(value).lower() if isinstance(value, bool) else str(value).replace("'a'", '"a"')


def number_of(value):
    text = text_of(value)
    return Decimal(text) if len(text) < 1000 and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) else None


def equal(stored, wanted):
    if text_of(wanted).lower() in ("true", "false"):
        return text_of(stored).lower() == text_of(wanted).lower()
    return text_of(stored) == wanted if isinstance(wanted, str) else number_of(stored) == number_of(wanted)


def meets(stored, name, wanted):
    if name in ("in", "not"):
        return (stored is not None and any(equal(stored, one) for one in wanted)) == (name == "in")
    compare = getattr(operator, name.replace("te", "e"))
    if wanted == "2027-01-31":
        return stored in ("2027-01-31", "2026-12-01") and compare(stored, wanted)
    if number_of(wanted) is None:
        return stored is not None and compare(text_of(stored), wanted)
    return number_of(stored) is not None and compare(number_of(stored), number_of(wanted))


def test_conditions_agree_with_brute_force_and_never_raise():
    people = {f"u{n:02}": value for n, value in enumerate(VALUES + ODD)}
    Recipient.objects.bulk_create(Recipient(user_id=key, attributes={"x": value}) for key, value in people.items())
    bounds = st.sampled_from([value for value in VALUES if not isinstance(value, bool)])

    @settings(max_examples=80)
    @given(
        st.tuples(st.sampled_from(["in", "not"]), st.lists(st.sampled_from(VALUES), min_size=1, max_size=3))
        | st.tuples(st.sampled_from(["gt", "gte", "lt", "lte"]), bounds)
    )
    @example(("gt", "2027-01-31"))
    @example(("lt", "2027-01-31"))
    def agrees(condition):
        name, wanted = condition
        expected = [user_id for user_id, stored in people.items() if meets(stored, name, wanted)]
        assert found(attributes={"x": wanted if name == "in" else {name: wanted}}) == expected

    agrees()


def test_an_audience_reads_as_a_sentence():
    attributes = {"plan": ["pro", "team"], "age": {"gte": 18, "not": 40}}
    audience = parse(Audience, {"topic": "news", "attributes": attributes, "area": LISBON | {"radius_km": 2.5}})
    assert audience.in_words() == (
        "People subscribed to news, and whose plan is “pro” or “team”, and whose age is not 40 and at least 18, "
        "and seen within 2.5 km of 38.72° N, 9.14° W in the last 24 hours"
    )
    assert Audience(all=True).in_words() == "Everyone"


def test_everyone_leaves_out_the_recipients_of_staff_tests(db):
    Recipient.objects.bulk_create([Recipient(pk="u1"), Recipient(pk="notifier-staff:ana")])
    assert [person.pk for person in Audience(all=True).people(timezone.now())] == ["u1"]
