import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import notifier
from apps.campaigns import exporting
from apps.campaigns.imports import cells, checking
from apps.campaigns.models import Campaign
from apps.catalog.importing import import_catalog
from apps.history.content import origin
from apps.recipients import profiles, topics
from apps.recipients.models import ConsentChange, Recipient
from tests.campaigns.crowds import crowd, finish, started
from tests.pipeline import pass_time


def exported(campaign):
    text = "".join(exporting.as_csv(campaign))
    assert text.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(text[1:], newline="")))


@pytest.mark.parametrize(
    "cell",
    [
        "=1+1",
        " =A1",
        "+13035550001",
        "-2",
        "@SUM(A1)",
        "\tx",
        "007",
        "123456789012",
        "1e5",
        "3-4",
        "1.50",
        "MAR1",
        "true",
    ],
)
def test_what_a_spreadsheet_would_run_or_alter_is_marked_as_text(cell):
    assert cells.as_text(cell) == f"'{cell}"


@pytest.mark.parametrize(
    "cell", ["", "0", "88213", "u_007", "123@example.com", "may", "Zoë", "2027-07-09T09:00:00Z", "june" * 60 + "1x"]
)
def test_other_cells_are_left_alone(cell):
    assert cells.as_text(cell) == cell


@given(st.text("'=+-@ \t\r\n01e.a"))
def test_no_cell_is_a_formula_and_each_can_be_read_back(cell):
    written = cells.as_text(cell)
    assert not written.lstrip().startswith(("=", "+", "-", "@"))
    assert cells.from_text(written) == cell


def test_each_delivery_has_a_row_and_each_page_costs_the_same(pipeline, monkeypatch, django_assert_max_num_queries):
    ids = crowd(10)
    notifier.set_recipient("007", phone="+13035550001")
    notifier.set_preferences("007", categories={"marketing": {"sms": False}})
    notifier.set_recipient('=HYPERLINK("x"),y')
    topics.add_known("news", ["007", '=HYPERLINK("x"),y'])
    campaign, other = started(channels=["push", "sms"]), started()
    finish(pipeline, campaign)
    for user_id, whose in ((ids[0], campaign), (ids[1], other)):
        ConsentChange.objects.create(user_id=user_id, origin=origin(whose.pk, whose.version_ids[0]))
    monkeypatch.setattr(exporting, "PAGE", 5)
    with django_assert_max_num_queries(2 + 3 * 5):
        rows = exported(campaign)
    found = {(row["user_id"], row["channel"]): row for row in rows}
    assert len(rows) == len(found) == 24
    assert {user_id for user_id, _ in found} == {*ids, "'007", '\'=HYPERLINK("x"),y'}
    text, push = found["'007", "sms"], found[ids[0], "push"]
    assert (text["address"], text["status"], text["reason"]) == ("'+13035550001", "suppressed", "opted_out")
    assert (push["template"], push["address"], push["status"], push["sent_at"][-1]) == ("offer", "", "sent", "Z")
    assert {row["user_id"] for row in rows if row["unsubscribed"] == "yes"} == {ids[0]}

    [batch] = checking.check(io.BytesIO("".join(exporting.as_csv(campaign)).encode()), checking.Summary())
    profiles.apply(batch.patches)
    assert (batch.faults, Recipient.objects.count()) == ([], 12)
    assert Recipient.objects.get(pk="007").attributes["address"] == "+13035550001"


@pytest.mark.parametrize("cell", ["'t Hooft", "'", "=A1", "O'Neil"])
def test_reading_keeps_what_is_no_mark_of_text(cell):
    assert cells.from_text(cell) == cell


def test_runs_and_people_who_wait_in_a_digest_are_included(pipeline):
    import_catalog(
        '[templates.roundup]\ncategory = "social"\ndigest = { window = 86400 }\n'
        'content.en.push = { title = "News", body = "{{ digest.count }}" }'
    )
    ids = crowd(3)
    series = started(template_id="roundup", repeat={"cron": "0 9 1 1 *"})
    Campaign.objects.update(next_at=series.created_at)
    pass_time(days=400)
    pipeline.run(lambda: series.runs.filter(status="finished").exists())
    rows = [(row["user_id"], row["status"], row["reason"]) for row in exported(series)]
    assert sorted(rows) == [(id_, "queued", "digest") for id_ in ids]
