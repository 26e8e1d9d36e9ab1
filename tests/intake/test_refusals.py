import pytest
from django.db import connection, transaction

from apps.intake import refusals
from apps.intake.accepting import accept
from apps.intake.models import Refusal
from notifier import Conflict, InvalidNotification, notify
from tests.console.supporting import SEARCH, listed, words
from tests.pipeline import person


@pytest.fixture(autouse=True)
def fresh(transactional_db, catalog, monkeypatch):
    """Other tests' refusals outlive their transactions too."""
    refusals.flush()
    Refusal.objects.all().delete()
    monkeypatch.setattr(refusals, "_keeper", refusals._Keeper())


def kept(*fields):
    refusals.flush()
    return list(Refusal.objects.order_by("pk").values_list(*fields))


def test_a_refusal_outlives_the_rollback_and_is_found_by_person_event_or_address(admin_client):
    person()
    with pytest.raises(InvalidNotification), transaction.atomic():
        notify("code", "u1", {}, event_id="login-77", to={"email": "Work@Example.com"})
    accept([{"template_id": "code", "user_id": 2, "to": {"phone": "(303) 555-0142"}}])
    refusals.flush()

    for text in ("u1", "u1@example.com", "login-77", "login-", "WORK@example.com"):
        assert listed(admin_client, q=text) == [("u1", "")], text
    assert listed(admin_client, q="+1 303 555 0142") == listed(admin_client, q="2") == [("2", "")]
    assert listed(admin_client, status="refused", template="code") == [("2", ""), ("u1", "")]
    assert listed(admin_client, q="u1", template="offer") == listed(admin_client, q="u1", status="failed") == []
    page = words(admin_client.get(SEARCH, {"q": "u1"}))
    assert "Refused: the request was invalid. template_params.code: This param is required." in page


def test_conflicts_are_kept_but_no_value_no_replay_and_no_rehearsal():
    for _ in range(2):
        notify("code", "u1", {"code": "SECRET"}, event_id="a")
    with pytest.raises(Conflict):
        notify("code", "u1", {"code": "SECRET2"}, event_id="a")
    nested = {"template_id": "code", "user_id": "u1", "template_params": {"code": {"SECRET": "SECRET\x00"}}}
    accept([nested, None, {"user_id": "\x00\ud800" * 500, "to": 3, "event_id": ["SECRET"]}])
    accept([{}], record_refusals=False)
    assert kept("conflict") == [(True,), (False,), (False,), (False,)]
    assert "SECRET" not in repr(kept())


def test_a_flood_is_bounded_and_hides_no_other_fault(monkeypatch):
    monkeypatch.setattr(refusals, "MOST_ALIKE", 2)
    monkeypatch.setattr(refusals, "MOST", 4)
    accept([{"template_id": name, "user_id": "u1"} for name in "aaaaabcde"])
    assert kept("template") == [(name,) for name in "aabc"]


def test_a_failure_to_keep_one_does_not_reach_the_caller(caplog):
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE notifier_intake_refusal RENAME TO away")
        try:
            with transaction.atomic():
                with pytest.raises(InvalidNotification):
                    notify("code", "u1")
                refusals.flush()
                assert notify("offer", "u1").id
        finally:
            cursor.execute("ALTER TABLE away RENAME TO notifier_intake_refusal")
    assert "could not be kept" in caplog.text
