"""Writing drafts in admin."""

import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from cronsim import CronSim
from django.contrib.admin.models import LogEntry
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import given
from hypothesis import strategies as st
from lxml.html import document_fromstring

from apps.campaigns import drafting, lifecycle
from apps.campaigns.models import Campaign
from apps.campaigns.plans import Plan
from apps.catalog.importing import import_catalog
from apps.console.campaigning import wording
from apps.console.campaigning.forms import audience
from apps.console.campaigning.forms.conditions import conditions
from notifier.validation import parse
from tests.campaigns.crowds import crowd

LIST = "/admin/notifier_campaigns/campaign/"
ADD = f"{LIST}add/"
SQUARE = {"type": "Polygon", "coordinates": [[[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0], [0.0, 0.0]]]}
SOON = (datetime.now(UTC) + timedelta(days=30)).date().isoformat()
TEMPLATES = """
[templates.sale]
category = "marketing"
content.en.push = { title = "{{ title }}", body = "{{ percent | default(1) | number }}% off" }
[templates.sale.params]
title = { example = "<b>Sale</b>" }
percent = { example = 20, required = false }
ends = { example = "2027-07-09", required = false }
vip = { example = true, required = false }
tags = { example = ["a", "b"], required = false }
sizes = { example = [1, 2], required = false }
shop = { example = { name = "Shop", "a.b" = { floor = 1 } }, required = false }
items = { example = [{ name = "Pen" }], required = false }

[templates.basket]
category = "marketing"
params.items.example = [{ name = "Pen" }]
content.en.push = { title = "Basket", body = "Full" }
"""


@pytest.fixture
def editor(catalog, staff, monkeypatch):
    few = ("America/New_York", "Asia/Kolkata", "Europe/Lisbon")  # Listing them all is most of the form's time.
    monkeypatch.setattr("apps.console.campaigning.forms.schedule.zones", lambda: dict(enumerate(few)))
    import_catalog(TEMPLATES)
    crowd(1)
    return staff("Editor")


def values(page):
    """What a browser would send."""
    found = {}
    for name, value in document_fromstring(page.text).get_element_by_id("draft").form_values():
        found.setdefault(name, []).append(value or "")
    return found


def submit(client, url=ADD, **changes):
    fresh = {"name": "Spring", "variant-0-template": "offer", "topic": "news"} if url == ADD else {}
    return client.post(url, values(client.get(url)) | fresh | changes)


def filters(*rows):
    cells = {
        f"filter-{index}-{name}": cell
        for index, row in enumerate(rows)
        for name, cell in zip(("attribute", "comparison", "value"), row, strict=True)
    }
    return {"filter-TOTAL_FORMS": len(rows), "filter-INITIAL_FORMS": 0, **cells}


def stored():
    return json.loads(Campaign.objects.get().request)


def draft(**fields):
    plan = {"name": "Spring", "audience": {"all": True}} | ({} if "variants" in fields else {"template_id": "offer"})
    return drafting.create(parse(Plan, plan | fields))[0]


def geojson(content):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return {"place": "shape", "file": SimpleUploadedFile("area.geojson", content)}


def test_the_form_becomes_a_plan_with_typed_params(editor):
    params = {"title": " 007 ", "percent": "15", "ends": "2027-03-01", "vip": "false", "tags": "x\r\n\r\n y"}
    params |= {"sizes": "1\r\n2.5", "shop.a%2Eb.floor": "0"}
    answer = submit(
        editor,
        **{"variant-TOTAL_FORMS": 3, "variant-2-template": "sale", "variant-2-weight": 3},
        **{f"param.{name}": value for name, value in params.items()},
        **filters(("plan", "any", 'pro, "a, b"'), ("age", "gte", "18"), ("age", "lt", "65"), ("gone", "unset", "")),
        place="circle",
        lat="0",
        lng="-9.1",
        radius_km="5",
        max_age_hours="2",
        channels=["push"],
        rate="2.5",
        when="at",
        at=f"{SOON}T09:00",
        zone="Asia/Kolkata",
        cron="hidden, so not at fault",
    )
    assert answer.url == f"{LIST}{Campaign.objects.get().pk}/change/"
    assert stored() == {
        "name": "Spring",
        "variants": [{"template_id": "offer", "weight": 1}, {"template_id": "sale", "weight": 3}],
        "template_params": {
            "title": "007",
            "percent": 15,
            "ends": "2027-03-01",
            "vip": False,
            "tags": ["x", "y"],
            "sizes": [1, 2.5],
            "shop": {"a.b": {"floor": 0}},
        },
        "channels": ["push"],
        "audience": {
            "topic": "news",
            "attributes": {"plan": ["pro", "a, b"], "age": {"gte": "18", "lt": "65"}, "gone": {"exists": False}},
            "area": {"lat": 0, "lng": -9.1, "radius_km": 5, "max_age_hours": 2},
        },
        "scheduled_for": f"{SOON}T09:00:00+05:30",
        "rate": 2.5,
    }
    assert LogEntry.objects.get().is_addition()
    assert "09:00 UTC+05:30" in editor.get(answer.url).text


@pytest.mark.parametrize(
    "fields",
    [
        {
            "template_id": "sale",
            "template_params": {
                "title": " two\nlines ",
                "percent": "20%",
                "ends": "soon",
                "vip": False,
                "tags": [],
                "sizes": [1.0],
                "shop": {"name": "", "more": {"deep": None}},
                "items": [{"name": "Ink"}],
            },
            "audience": {
                "all": True,
                "topic": "deserted",
                "attributes": {"a": 5, " b": ["x,y", " z", 1.5], "c": {"not": "", "gt": 2, "exists": True}, "d": True},
                "area": SQUARE | {"max_age_hours": 0.5},
            },
            "event_id": "e",
            "priority": "high",
            "locale": "pt",
            "collapse_key": "k",
            "cancel_key": "c",
            "exclude": ["u1"],
            "expires_at": f"{SOON}T23:00:00Z",
            "scheduled_for": f"{SOON}T09:00:30+02:00",
        },
        {
            "variants": [{"template_id": "offer", "weight": 7}],
            "channels": ["push", "email"],
            "audience": {"area": {"lat": 1.23456789, "lng": 2, "radius_km": 3}},
            "repeat": {"cron": "0 9 * * MON"},
            "scheduled_for": f"{SOON}T00:00:00Z",
            "rate": 0.001,
        },
        {"local_time": f"{SOON}T09:00:15"},
    ],
)
def test_editing_a_draft_from_the_api_changes_only_what_was_touched(editor, fields):
    campaign = draft(**fields)
    before = stored()
    assert submit(editor, f"{LIST}{campaign.pk}/edit/", name="Renamed").status_code == 302
    assert json.dumps(stored()) == json.dumps(before | {"name": "Renamed"})
    assert editor.get(f"{LIST}{campaign.pk}/change/").status_code == 200


_VALUES = st.text(max_size=5) | st.integers(-9, 9) | st.booleans()
_CHOICES = _VALUES | st.lists(_VALUES, min_size=1, max_size=3)


@given(st.dictionaries(st.sampled_from("abc"), _CHOICES | st.fixed_dictionaries({"not": _CHOICES, "gt": _VALUES})))
def test_filters_that_are_not_touched_come_back_the_same(attributes):
    rows = [tuple(row.initial.values()) for row in conditions(None, attributes)]
    if "\x00" not in "".join(value for _, _, value in rows):
        posted = conditions(filters(*rows), attributes)
        assert posted.is_valid()
        assert json.dumps(posted.attributes) == json.dumps(attributes)


def test_a_setting_from_the_api_can_be_removed(editor):
    url = f"{LIST}{draft(expires_at=f'{SOON}T23:00:00Z', locale='pt').pk}/edit/"
    repeat = {"when": "repeat", "cron": "0 9 * * *", "zone": "Europe/Lisbon"}
    assert "Expiry: A repeating campaign cannot have one" in submit(editor, url, **repeat).text
    submit(editor, url, **repeat, remove=["expires_at"])
    assert (stored()["repeat"], stored()["locale"]) == ({"cron": "0 9 * * *", "timezone": "Europe/Lisbon"}, "pt")


def test_bad_input_is_named_and_stores_nothing(editor):
    clocks_forward, clocks_back = (
        f"{next(CronSim(cron, datetime.now(UTC))):%Y-%m-%dT%H:%M}" for cron in ("30 2 * MAR SUN#2", "30 1 * NOV SUN#1")
    )
    new_york = {"when": "at", "zone": "America/New_York"}
    sale = {"variant-0-template": "sale", "param.title": "x"}
    form = values(editor.get(ADD)) | {"name": "Spring", "variant-0-template": "offer", "topic": "news"}
    for changes, words in [
        ({"name": "a\x00"}, "Null characters"),
        ({"variant-0-template": ""}, "Choose a template."),
        ({"variant-0-template": "code"}, "not one of the available choices"),
        ({"variant-0-template": "a\x00"}, "not one of the available choices"),
        ({"variant-TOTAL_FORMS": 2, "variant-1-template": "offer"}, "Each variant needs a template of its own."),
        ({"variant-0-template": "basket"}, "must create this draft through the API"),
        (sale | {"param.title": ""}, "This field is required."),
        (sale | {"param.percent": "nan"}, "Enter a number"),
        (sale | {"param.percent": "9" * 30}, "Does not fit 64 bits"),
        (sale | {"channels": ["sms"]}, "has no sms content"),
        ({"rate": "0"}, "0.001"),
        ({"topic": ""}, "or else send to everyone"),
        ({"topic": "olds"}, "Nobody is subscribed"),
        (filters(("plan", "is", "")), "Give a value."),
        (filters(("plan", "any", '"pro')), "Put commas between"),
        (filters(("plan", "any", ",")), "Audience, plan: A list needs"),
        (filters(("plan", "is", "a"), ("plan", "is", "b")), "in one “is any of”"),
        ({"place": "circle", "lat": "91", "lng": "0", "radius_km": "1"}, "less than or equal to 90"),
        ({"place": "shape"}, "Choose a file."),
        (geojson(b"<kml/>"), "This is not GeoJSON"),
        (geojson({"type": "Point", "coordinates": [0, 0]}), "must be a Polygon"),
        (geojson(b" " * (audience.MAX_GEOJSON_BYTES + 1)), "over 5 MiB"),
        (new_york | {"at": "2020-01-31T09:00"}, "has passed in America/New_York"),
        (new_york | {"at": clocks_forward}, "is skipped"),
        (new_york | {"at": clocks_back}, "comes twice"),
        (new_york | {"at": "9999-12-31T23:59"}, "a year ahead at most"),
        ({"when": "local", "local": "soon"}, "Give a date and a time."),
        ({"when": "repeat", "cron": "daily"}, "Needs five fields"),
    ]:
        assert words in editor.post(ADD, form | changes).text, changes
    assert "The draft was not saved." in editor.post(ADD, {}).text
    assert not Campaign.objects.exists()


def test_an_uploaded_area_outlives_an_error_elsewhere(editor):
    collection = {"type": "FeatureCollection", "generator": "x", "features": [{"type": "Feature", "geometry": SQUARE}]}
    refused = submit(editor, name="", **geojson(b"\xef\xbb\xbf" + json.dumps(collection).encode()))
    editor.post(ADD, values(refused) | {"name": "Spring"})
    assert stored()["audience"] == {"topic": "news", "area": SQUARE | {"max_age_hours": 24}}


def test_too_many_topics_to_list_are_typed(editor, monkeypatch):
    assert '<select name="topic"' in editor.get(ADD).text
    monkeypatch.setattr(audience, "LISTED_TOPICS", 0)
    assert '<select name="topic"' not in editor.get(ADD).text
    assert submit(editor).status_code == 302


def test_params_and_next_runs_follow_the_form_without_saving(editor, monkeypatch):
    params = submit(editor, **{"variant-0-template": "sale"}, refresh="params").text
    assert 'type="date"' in params
    assert "For example: &lt;b&gt;Sale&lt;/b&gt;" in params
    monkeypatch.setattr(wording, "timezone", SimpleNamespace(now=lambda: datetime(2027, 3, 13, tzinfo=UTC)))
    runs = submit(editor, when="repeat", cron="0 9 * * *", zone="America/New_York", refresh="runs").text
    assert "At 09:00 every day, America/New_York time" in runs
    assert "<li>Sat 13 Mar 2027, 09:00 UTC-05:00</li><li>Sun 14 Mar 2027, 09:00 UTC-04:00</li>" in runs
    assert not Campaign.objects.exists()


def test_an_edit_does_not_overwrite_another_unawares(editor):
    url = f"{LIST}{draft().pk}/edit/"
    mine = values(editor.get(url)) | {"name": "Mine"}
    submit(editor, url, name="Theirs")
    nameless = editor.post(url, mine | {"name": ""})
    refused = editor.post(url, values(nameless) | {"name": "Mine"})
    assert ("has changed since you opened it" in refused.text, stored()["name"]) == (True, "Theirs")
    editor.post(url, values(refused))
    assert stored()["name"] == "Mine"


def test_only_a_draft_can_be_edited_or_deleted(editor):
    kept, dropped = draft(), draft()
    form = values(editor.get(f"{LIST}{kept.pk}/edit/"))
    lifecycle.start(kept.pk)
    assert (
        "Only a draft can be changed." in editor.post(f"{LIST}{kept.pk}/edit/", form | {"name": "x"}, follow=True).text
    )
    assert "Only a draft can be deleted." in editor.post(f"{LIST}{kept.pk}/delete/", follow=True).text
    assert "Delete this draft?" in editor.get(f"{LIST}{dropped.pk}/delete/").text
    assert editor.post(f"{LIST}{dropped.pk}/delete/").url == LIST
    assert list(Campaign.objects.values_list("pk", "name")) == [(kept.pk, "Spring")]
    assert LogEntry.objects.get().is_deletion()
