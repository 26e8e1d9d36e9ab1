import socket

import pytest
from django.contrib.auth.models import Permission
from django.urls import reverse
from playwright.sync_api import expect

from apps.history.models import Notification
from apps.operations import demo
from apps.recipients.models import Recipient
from notifier.conf import conf
from tests.browser import sign_in
from tests.sandbox.callers import access_token, fcm, mail, sendgrid, twilio

MARKUP = "D'Arcy & <b>Sons</b>"


@pytest.fixture
def shown(sandbox, monkeypatch):
    monkeypatch.setattr(conf(), "sandbox_url", sandbox.url)
    return sandbox


def html_mail(html, **fields):
    content = [{"type": "text/plain", "value": "The plain words"}, {"type": "text/html", "value": html}]
    return mail("ana@example.com", content=content, **fields)


def test_staff_see_each_channel_and_new_messages_appear_on_top(shown, page, live_server, admin_user):
    files = [{"filename": "receipt.pdf", "type": "application/pdf", "content": "JVBERg=="}]
    sendgrid(shown, html_mail("<h1>Your order shipped</h1>", subject=MARKUP, attachments=files))
    twilio(shown, Body=MARKUP)
    sign_in(page, live_server.url, admin_user)
    page.goto(live_server.url + reverse("sandbox"))

    expect(page.frame_locator("iframe").get_by_role("heading")).to_have_text("Your order shipped")
    expect(page.locator(".sb-email strong")).to_have_text(MARKUP)
    expect(page.get_by_text("receipt.pdf")).to_be_visible()
    page.get_by_text("Text part").click()

    twilio(shown, Body="Your code is 123456")
    fcm(shown, access_token(shown), notification={"title": MARKUP, "body": "On its way"})
    expect(page.locator(".sb-bubble")).to_have_text(["Your code is 123456", MARKUP], timeout=30_000)
    expect(page.locator(".sb-push strong")).to_have_text(MARKUP, timeout=30_000)
    expect(page.get_by_text("The plain words")).to_be_visible()


def test_an_email_runs_no_script_and_loads_nothing(shown, page, live_server, admin_user):
    picture = f"{live_server.url}/static/admin/img/icon-yes.svg"
    sendgrid(shown, html_mail(f'<p>Quiet</p><img src="{picture}"><script>document.body.innerText = "Ran"</script>'))
    sign_in(page, live_server.url, admin_user)
    loaded = []
    page.on("response", lambda response: loaded.append(response.url))

    page.goto(live_server.url + reverse("sandbox-email", args=[shown.received()[0].id]))

    expect(page.locator("body")).to_have_text("Quiet", use_inner_text=True)
    assert picture not in loaded


def test_only_staff_with_the_permission_get_in(shown, catalog, client, django_user_model):
    demo.load()
    sendgrid(shown, html_mail("<p>Your code</p>"))
    paths = ["", "after/0", f"emails/{shown.received()[0].id}", "inbox", "inbox/token"]

    def answers():
        pages = [client.get(reverse("sandbox") + path) for path in paths]
        return [*pages, client.post(reverse("sandbox-play", args=["order"]))]

    user = django_user_model.objects.create_user("someone")
    client.force_login(user)
    assert all(answer.url.startswith(reverse("admin:login")) for answer in answers())
    user.is_staff = True
    user.save()
    assert {answer.status_code for answer in answers()} == {403}
    user.user_permissions.add(Permission.objects.get(codename="view_apikey"))
    assert {answer.status_code for answer in answers()} == {200, 204}


def test_there_is_no_demo_beside_real_providers(catalog, admin_client, monkeypatch):
    demo.load()
    accepted = Notification.objects.count()
    monkeypatch.setattr(conf(), "sandbox_url", "")
    assert admin_client.get(reverse("sandbox-inbox")).status_code == 404
    assert admin_client.get(reverse("sandbox-token")).status_code == 404
    assert admin_client.post(reverse("sandbox-play", args=["order"])).status_code == 404
    assert reverse("sandbox-inbox") not in admin_client.get(reverse("sandbox")).text
    assert Notification.objects.count() == accepted


def test_the_demo_says_what_it_lacks(shown, catalog, admin_client):
    order = reverse("sandbox-play", args=["order"])
    assert "notifier up --demo" in admin_client.get(reverse("sandbox-inbox")).text
    assert admin_client.post(order).status_code == 404
    assert not Recipient.objects.exists()

    Recipient.objects.create(pk=demo.PERSON)
    assert admin_client.get(order).status_code == 405
    refusal = admin_client.post(order)
    assert (refusal.status_code, "template" in refusal.text) == (422, True)


def test_the_page_says_when_there_is_no_sandbox(admin_client, monkeypatch):
    monkeypatch.setattr(conf(), "sandbox_url", "")
    assert "No sandbox is in use" in admin_client.get(reverse("sandbox")).text


def test_the_page_says_when_the_sandbox_is_not_answering(admin_client, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setattr(conf(), "sandbox_url", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        assert "is not answering" in admin_client.get(reverse("sandbox")).text


@pytest.mark.parametrize("number", [1, 10**30])
def test_a_forgotten_email_is_not_found(shown, admin_client, number):
    assert admin_client.get(reverse("sandbox-email", args=[number])).status_code == 404
