from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.urls import reverse

from apps.catalog.importing import import_catalog
from apps.console.support import actions
from apps.history import status
from apps.history.models import Attachment, Delivery, Notification
from apps.recipients.models import Block, Recipient, StaffAction
from notifier import notify
from tests.console.supporting import PEOPLE, SEARCH, end, plan, staff, url, words
from tests.pipeline import CATALOG, person, results

pytestmark = pytest.mark.usefixtures("catalog")
PAGE = f"{PEOPLE}u1/change/"
OPT_OUT = f"{PEOPLE}u1/opt-out/"


def post(client, address, back=PAGE, **fields):
    return words(client.post(address, {"note": "Ticket <41>", "back": back, **fields}, follow=True))


def lift_url(block):
    return reverse("admin:notifier_recipients_recipient_lift", args=[block.pk])


def failed(channel, template="receipt", **options):
    person()
    notify(template, "u1", {"ref": "A7", "code": "1"}, **options)
    plan()
    end(delivery := Delivery.objects.get(channel=channel), status.failed("expired"))
    return Delivery.objects.get(pk=delivery.pk)


def test_a_resend_is_a_new_message_on_that_channel_once_for_each_time_it_is_asked(admin_client):
    files = [{"filename": "a.txt", "content": b"abc"}]
    email = failed("email", channels=["email", "sms"], to={"email": "work@example.com"}, attachments=files)
    for _ in range(2):
        page = post(admin_client, url(email, "resend"), url(email), resends=0)
    assert "It has just been resent" in page
    assert "Failed: it expired before it could be sent. It has been resent." in words(admin_client.get(SEARCH))
    assert "UTC Resent by admin. receipt was requested again, by Email only. Ticket <41>" in page
    assert "Resent by admin" in words(admin_client.get(PAGE))
    plan()
    [again] = Delivery.objects.exclude(notification=email.notification_id)
    assert (again.channel, again.address, again.notification.params) == ("email", "work@example.com", '{"ref":"A7"}')
    assert bytes(Attachment.objects.get(notification=again.notification).content) == b"abc"
    assert "Resent by admin" in words(admin_client.get(url(again)))

    Block.objects.create(address_key="work@example.com", reason="bounced")
    post(admin_client, url(email, "resend"), resends=1)
    plan()
    assert results(Notification.objects.latest("pk")) == [("email", "suppressed", "address_blocked")]


def test_two_resends_at_once_make_one_message(transactional_db):
    sms, together = failed("sms", channels=["sms"]), Barrier(2)

    def resend(_):
        together.wait()
        try:
            return bool(actions.resend(sms, 0, actions.Signature("support", "Asked")))
        except actions.Declined:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(resend, range(2))) == [False, True]
    assert (Notification.objects.count(), StaffAction.objects.count()) == (2, 1)


def test_a_secret_or_what_the_template_now_refuses_is_not_resent(admin_client):
    code, receipt = failed("sms", "code"), failed("email", channels=["email"])
    import_catalog(CATALOG.replace(", required = false", ""), force=True)
    assert url(code, "resend") not in admin_client.get(url(code)).text
    assert "It held a secret" in post(admin_client, url(code, "resend"), resends=0)
    assert "coupon: This param is required" in post(admin_client, url(receipt, "resend"), resends=0)
    assert (Notification.objects.count(), StaffAction.objects.count()) == (2, 0)


def test_what_waits_can_be_cancelled_and_what_left_cannot(admin_client):
    person()
    notify("receipt", "u1", {"ref": 1}, channels=["sms"]), notify("receipt", "u1", {"ref": 1}, channels=["email"])
    plan()
    notify("offer", "u1", scheduled_for=datetime.now(UTC) + timedelta(1), channels=["push"])
    waiting, gone, scheduled = Notification.objects.order_by("pk")
    end(gone.deliveries.get(), status.SENT)

    assert url(scheduled, "cancel") in admin_client.get(url(scheduled, "notification")).text
    for one in (waiting, scheduled):
        post(admin_client, url(one, "cancel"))
        page = words(admin_client.get(url(one.deliveries.get())))
        assert ("Not sent: it was cancelled." in page, "Cancelled by admin" in page) == (True, True)
        assert "The caller" not in page
    assert "already been cancelled" in post(admin_client, url(waiting, "cancel"))
    assert "too late" in post(admin_client, url(gone, "cancel"))
    assert (StaffAction.objects.count(), Notification.objects.filter(cancelled=True).count()) == (2, 2)


def test_an_opt_out_is_obeyed_and_says_who_recorded_it(admin_client):
    person()
    page = post(admin_client, OPT_OUT, category="marketing", channel="email")
    assert "Opt-out recorded by admin. Marketing messages were turned off for Email. Ticket <41>" in page
    assert "Support (admin)" in page
    offer = notify("offer", "u1", channels=["email", "push"])
    plan()
    assert results(offer) == [("email", "suppressed", "opted_out"), ("push", "queued", None)]
    assert "Opt-out recorded by admin" in words(admin_client.get(url(Delivery.objects.get(channel="email"))))

    post(admin_client, OPT_OUT)
    assert Recipient.objects.get().preferences["opted_out"]
    assert "already opted out" in post(admin_client, OPT_OUT)
    assert "Nothing was changed" in post(admin_client, OPT_OUT, category="transactional")


def test_only_a_bounce_can_be_lifted(admin_client):
    sms = failed("sms", channels=["sms"])
    end(sms, status.bounced("sms"))
    blocks = {reason: Block.objects.create(address_key=sms.address, reason=reason) for reason in Block.Reason.values}
    offered = admin_client.get(PAGE).text
    assert [reason for reason, block in blocks.items() if lift_url(block) in offered] == ["bounced"]
    for block in [*blocks.values(), blocks["bounced"]]:
        page = post(admin_client, lift_url(block))
    assert list(Block.objects.exclude(lifted_at=None).values_list("reason", flat=True)) == ["bounced"]
    assert page.count("Block lifted by admin") == words(admin_client.get(url(sms))).count("Block lifted by admin") == 1


def test_each_action_needs_its_permission_a_post_and_a_note():
    sms = failed("sms", channels=["sms", "email"])
    changes = {
        "resend_delivery": url(sms, "resend"),
        "cancel_delivery": url(sms.notification, "cancel"),
        "opt_out_recipient": OPT_OUT,
        "lift_block": lift_url(Block.objects.create(address_key=sms.address, reason="bounced")),
    }
    email = Delivery.objects.get(channel="email")
    pages = {
        "view_delivery": [SEARCH, url(sms), url(email, "email"), url(sms.notification, "notification")],
        "view_recipient": [PEOPLE, PAGE],
        "view_reply": ["/admin/notifier_recipients/reply/"],
    }
    for permission, address in changes.items():
        others, own = staff(*{*changes, *pages} - {permission}), staff(permission, "view_recipient")
        assert others.post(address, {"note": "Why", "resends": 0}).status_code == 403
        assert address not in "".join(others.get(page).text for page in (PAGE, url(sms), url(email)))
        assert own.get(address, {"note": "Why", "resends": 0}).status_code == 405
        assert "Write a note" in post(own, address, note=" ", resends=0)
        assert own.post(address, {"back": "//example.com/"}).url.startswith("/admin/")
    assert not StaffAction.objects.exists()
    for permission, addresses in pages.items():
        others, own = staff(*{*changes, *pages} - {permission}), staff(permission)
        assert {(others.get(page).status_code, own.get(page).status_code) for page in addresses} == {(403, 200)}
