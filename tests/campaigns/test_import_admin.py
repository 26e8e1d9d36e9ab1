import csv
import io
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from playwright.sync_api import expect

from apps.campaigns.imports import checking, forms, lifecycle, running
from apps.campaigns.imports.models import Import, ImportBatch, ImportFault, ImportPiece
from apps.campaigns.imports.running import run_pending
from apps.recipients.models import Recipient, Subscriber
from tests.browser import sign_in
from tests.intake.callers import at_once

IMPORTS = "/admin/notifier_campaigns/import/"
LIST = "User ID,Name,E-mail,Phone,plan\n" + "".join(f"u{n},<b>Zoë {n}</b>,u{n}@example.com,,pro\n" for n in range(7))
BAD = "bad,=1+1,nope,+13035550101,pro\n"


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(checking, "BATCH_ROWS", 2)
    monkeypatch.setattr(lifecycle, "PIECE_BYTES", 37)


def post(client, text=LIST + BAD, **fields):
    return client.post(f"{IMPORTS}add/", {"file": SimpleUploadedFile("list.csv", text.encode()), **fields})


def uploaded(client, text=LIST + BAD):
    assert post(client, text).status_code == 302
    return Import.objects.latest("pk")


def state(job):
    """Its status, the rows that it wrote, the people there are, and whether the upload is still held in any form."""
    job.refresh_from_db()
    held = ImportPiece.objects.exists() or ImportBatch.objects.exists()
    return job.status, job.written, Recipient.objects.count(), held


def killed_at(monkeypatch, name, call):
    """Runs the scheduler's part, which dies at that call of a function."""
    real, calls = getattr(running, name), iter(range(call, 0, -1))

    def dying(*arguments):
        result = real(*arguments)
        if next(calls) == 1:
            raise Killed
        return result

    with monkeypatch.context() as patch:
        patch.setattr(running, name, dying)
        with pytest.raises(Killed):
            run_pending()


def test_staff_upload_preview_confirm_and_watch(transactional_db, live_server, admin_user, page):
    sign_in(page, live_server, admin_user)
    page.goto(f"{live_server}{IMPORTS}add/")
    page.set_input_files("[type=file]", {"name": "list.csv", "mimeType": "text/csv", "buffer": (LIST + BAD).encode()})
    page.get_by_label("Topic").fill("news")
    page.get_by_role("button", name="Upload and preview").click()
    shown = page.locator("#import")
    expect(shown).to_contain_text("0 rows checked")

    run_pending()
    expect(shown).to_contain_text("would import 7 people (7 new, 0 already known), leaving out 1 bad row")
    for text in ("E-mail as email", "plan as an attribute", "<b>Zoë 0</b>", "9email: An email address must"):
        expect(shown).to_contain_text(text)
    assert not Recipient.objects.exists()

    page.get_by_role("button", name="Import 7 people").click()
    expect(shown).to_contain_text("0 of 7 rows written")
    running.write_next(Import.objects.get())
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "28")
    run_pending()
    expect(shown).to_contain_text("Imported 7 people")
    assert state(Import.objects.get()) == ("done", 7, 7, False)
    assert Subscriber.objects.filter(topic="news").count() == 7


def test_bad_rows_download_as_text_and_can_come_back_mended(admin_client):
    job = uploaded(admin_client)
    run_pending()
    text = admin_client.get(f"{IMPORTS}{job.pk}/download/").getvalue().decode()
    [_, row] = csv.reader(io.StringIO(text))
    assert row == ["9", "email: An email address must have an @-sign.", "bad", "'=1+1", "nope", "'+13035550101", "pro"]

    mended = uploaded(admin_client, text.replace("nope", "ok@example.com"))
    run_pending()
    admin_client.post(f"{IMPORTS}{mended.pk}/confirm/")
    run_pending()
    assert Recipient.objects.values_list("name", "phone", "attributes").get() == (
        "=1+1",
        "+13035550101",
        {"plan": "pro"},
    )


def test_work_goes_on_after_the_scheduler_dies(admin_client, monkeypatch):
    job = uploaded(admin_client, LIST.replace("u0@", "") + BAD)
    killed_at(monkeypatch, "asdict", 3)
    assert state(job) == ("checking", 0, 0, True)
    run_pending()
    assert list(job.faults.order_by("line").values_list("line", flat=True)) == [2, 9]
    lifecycle.confirm(job)
    killed_at(monkeypatch, "write", 3)
    assert state(job) == ("writing", 3, 3, True)
    run_pending()
    assert state(job) == ("done", 6, 6, False)


def test_a_file_that_keeps_killing_the_scheduler_is_given_up(admin_client, monkeypatch):
    job = uploaded(admin_client)
    for _ in range(running.MAX_CHECKS):
        killed_at(monkeypatch, "asdict", 1)
    run_pending()
    assert state(job) == ("failed", 0, 0, False)


def test_several_schedulers_do_the_work_once_and_in_order(transactional_db, admin_client):
    job = uploaded(admin_client, "user_id,name\n" + "".join(f"u{n % 3},{n}\n" for n in range(60)))
    at_once(lambda _: run_pending(), 4)
    assert lifecycle.confirm(job)
    at_once(lambda _: run_pending(), 4)
    assert (state(job), job.checks) == (("done", 60, 3, False), 1)
    assert sorted(Recipient.objects.values_list("name", flat=True)) == ["57", "58", "59"]


def test_a_refused_file_says_why_and_cannot_be_confirmed(admin_client):
    job = uploaded(admin_client, LIST + LIST)
    run_pending()
    assert "Line 9: the header is repeated" in admin_client.post(f"{IMPORTS}{job.pk}/confirm/", follow=True).text
    run_pending()
    assert state(job) == ("failed", 0, 0, False)


def test_cancelling_stops_it_and_says_what_stays(admin_client):
    job = uploaded(admin_client)
    run_pending()
    lifecycle.confirm(job)
    running.write_next(job)
    assert "first 2 good rows had been imported" in admin_client.post(f"{IMPORTS}{job.pk}/cancel/", follow=True).text
    run_pending()
    assert state(job) == ("cancelled", 2, 2, False)


def test_an_abandoned_upload_is_deleted_and_later_its_bad_rows(admin_client):
    def after(**time):
        Import.objects.update(changed_at=F("changed_at") - timedelta(**time))
        run_pending()
        return state(job), ImportFault.objects.count()

    job = uploaded(admin_client)
    run_pending()
    assert after(hours=23) == (("ready", 0, 0, True), 1)
    assert after(hours=2) == (("cancelled", 0, 0, False), 1)
    assert after(days=8) == (("cancelled", 0, 0, False), 0)
    assert "Zoë" not in admin_client.get(f"{IMPORTS}{job.pk}/change/").text


def test_a_bad_upload_is_refused_on_the_form(admin_client, monkeypatch):
    monkeypatch.setattr(forms, "MAX_UPLOAD_BYTES", 10)
    errors = post(admin_client, topic="a/b", encoding="nope").context["form"].errors
    assert set(errors) == {"file", "topic", "encoding"}
    assert not Import.objects.exists()


def test_importing_takes_its_permission(admin_client, client, django_user_model):
    def answers():
        pages = [client.get(f"{IMPORTS}{path}") for path in ("", f"{job.pk}/change/", f"{job.pk}/download/")]
        acts = [post(client), *(client.post(f"{IMPORTS}{job.pk}/{act}/") for act in ("confirm", "cancel"))]
        return {page.status_code for page in pages}, {act.status_code for act in acts}

    job, staff = uploaded(admin_client), django_user_model.objects.create(username="staff", is_staff=True)
    client.force_login(staff)
    assert answers() == ({403}, {403})
    for codename, expected in {"view_import": ({200}, {403}), "add_import": ({200}, {302})}.items():
        staff.user_permissions.set([Permission.objects.get(codename=codename)])
        assert answers() == expected
