"""What staff do, in a real browser."""

import pytest
from playwright.sync_api import expect

from apps.catalog.importing import import_catalog
from apps.catalog.models import Template
from notifier import notify
from tests.browser import sign_in
from tests.pipeline import CATALOG, person


@pytest.fixture
def open_admin(pipeline, live_server, admin_user, page):
    sign_in(page, live_server.url, admin_user)

    def open_section(title):
        page.goto(f"{live_server.url}/admin/")
        page.locator("#nav-sidebar-apps").get_by_role("link", name=title).click()

    return open_section


def write(page, field, text):
    page.locator(f"[data-field='{field}'] .code").click()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(text)


def test_an_edit_is_previewed_tested_published_sent_and_rolled_back(pipeline, sandbox, open_admin, page):
    crashes = []
    page.on("pageerror", lambda error: crashes.append(error))
    page.on("dialog", lambda dialog: dialog.accept())
    preview, notice = page.frame_locator("#stage iframe:last-child"), page.locator("#notice")

    def next_text():
        notify("receipt", "u1", {"ref": "A7"}, channels=["sms"])
        pipeline.settle()
        return sandbox.received("sms")[-1].body

    person()
    open_admin("Templates")
    page.get_by_role("link", name="receipt").click()
    expect(preview.get_by_text("Hi Alex Example, ref r1.")).to_be_visible()
    page.get_by_label("Format").select_option("HTML")
    write(page, "en/email/body", '<p>Safe</p><script>document.write("Ran")</script><img src="https://example.com/a">')
    expect(preview.locator("body")).to_have_text("Safe", use_inner_text=True)
    page.get_by_role("button", name="Revert to live").click()

    page.get_by_role("tab", name="SMS").click()
    write(page, "en/sms/body", "\nThanks\n{{ nope }}")
    expect(page.locator("#faults")).to_contain_text("SMS body (en), line 3: “nope” is not declared.")
    page.get_by_role("tab", name="Push").click()
    page.get_by_role("button", name="Publish").click()
    notice.get_by_role("button", name="SMS body (en)").click()
    page.keyboard.insert_text("✓ ")
    page.locator("[data-variable=ref]").click()
    expect(preview.get_by_text("Thanks\n✓ r1")).to_be_visible()
    expect(page.locator("#facts")).to_contain_text("UCS-2")

    page.get_by_label("Try it yourself").fill("+1 303 555 0199")
    with page.expect_response("**/test/"):
        page.get_by_role("button", name="Send a test").click()
    pipeline.settle()
    expect(page.locator("#test-outcome")).to_have_text("The test was sent.")
    assert [sms.body for sms in sandbox.received("sms")] == ["Thanks\n✓ r1"]

    page.get_by_role("button", name="Publish").click()
    expect(notice).to_contain_text("Version 2 of receipt is now live.")
    expect(page.get_by_role("tab", name="Portuguese")).to_contain_text("missing")
    assert next_text() == "Thanks\n✓ A7"

    page.get_by_role("link", name="Versions").click()
    expect(page.locator("#comparison del")).to_contain_text(["Receipt"])
    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.get_by_text("Version 3 is now live, with the content of version 1.")).to_be_visible()
    assert next_text() == "Receipt A7"

    page.get_by_role("link", name="Back to the editor").click()
    page.get_by_label("Language to add").fill("de_at")
    page.keyboard.press("Enter")
    write(page, "de-AT/email/subject", "Beleg")
    import_catalog(CATALOG.replace("Recibo", "Fatura"))
    page.get_by_role("button", name="Save draft").click()
    expect(notice).to_contain_text("last by catalog import")
    page.get_by_role("button", name="Save draft").click()
    expect(notice).to_contain_text("Saved as a draft.")
    draft = Template.objects.get(key="receipt").content
    assert (draft["de-AT"]["email"]["subject"], draft["pt"]["sms"]["body"]) == ("Beleg", "Fatura {{ ref }}")

    open_admin("Layouts")
    page.get_by_role("link", name="default").click()
    write(page, "source", "<h1>Our shop</h1>{{ content }}")
    page.get_by_label("Preview around").select_option("receipt")
    expect(preview.locator("body")).to_contain_text("Our shop Hi Alex Example", use_inner_text=True)
    page.get_by_role("button", name="Publish").click()
    expect(notice).to_contain_text("Published default, and with it code, offer")
    assert not crashes


def test_a_delivery_is_found_by_email_and_tells_its_story(pipeline, open_admin, page):
    for number in (1, 2):
        person(number)
        notify("receipt", f"u{number}", {"ref": f"A{number}"})
    pipeline.settle()

    open_admin("Deliveries")
    page.locator("#searchbar").fill("U1@Example.com")
    page.keyboard.press("Enter")
    rows = page.locator("#result_list tbody tr")
    expect(rows).to_have_count(3)
    rows.filter(has_text="u1@example.com").get_by_role("link").click()
    expect(page.locator("#timeline b")).to_have_text(["Accepted.", "Planned.", "Sent."])
    expect(page.locator("#timeline time")).to_contain_text(["UTC"] * 3)
    page.locator("iframe").scroll_into_view_if_needed()
    expect(page.frame_locator("iframe").get_by_text("Hi Name 1, ref A1.")).to_be_visible()
    page.get_by_role("link", name="Name 1").click()
    expect(page.get_by_text("No address is blocked.")).to_be_visible()


def test_a_new_key_is_shown_once_and_works_until_it_is_revoked(live_server, open_admin, page):
    open_admin("API keys")
    page.locator("a[href$='/apikey/add/']").first.click()
    page.locator("[name=name]").fill("Shop")
    page.locator("[name=scopes][value=send]").check()
    page.locator("[name=_save]").click()
    expect(page.locator("#key")).to_be_visible()
    key = page.locator("#key").inner_text()

    def send():
        body, headers = {"template_id": "offer", "user_id": "u1"}, {"Authorization": f"Bearer {key}"}
        return page.request.post(f"{live_server.url}/api/v1/notifications", data=body, headers=headers).status

    assert send() == 202
    page.get_by_role("link", name="Back to API keys").click()
    page.locator("[name=_selected_action]").check()
    assert key not in page.content()
    page.locator("select[name=action]").select_option("revoke")
    page.locator("button[name=index]").click()
    expect(page.get_by_text("Keys revoked: 1.")).to_be_visible()
    assert send() == 401
