from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from apps.console.support.verdicts import day
from notifier import notify
from tests.browser import sign_in
from tests.pipeline import person


def test_why_a_number_got_no_code_is_answered_within_two_clicks(hooked, sandbox, live_server, admin_user, page):
    stopped, dead, _, _ = (person(number)["sms"] for number in range(1, 5))
    now = datetime.now(UTC)
    sandbox.text_back(stopped, "STOP")
    sandbox.fate(dead, "bounced")
    for user_id, expires_at in (("u1", None), ("u2", None), ("u3", now - timedelta(seconds=1))):
        notify("code", user_id, {"code": "481516"}, expires_at=expires_at)
    hooked.hear_all()
    sign_in(page, live_server.url, admin_user)
    page.goto(f"{live_server.url}/admin/notifier_history/delivery/")

    def ask(number):
        page.locator("#searchbar").fill(number)
        page.locator(".support").get_by_role("button", name="Search").click()

    ask("(303) 555-0004")
    expect(page.locator("#nothing")).to_contain_text("Never requested: no message was requested for this person.")
    answers = {
        "303 555 0001": (f"Not sent: this number replied STOP on {day(now)}.", "They can text START."),
        "303.555.0003": ("Failed: it expired before it could be sent.", "They can ask for a new one."),
        "+1 303-555-0002": ("Failed: it bounced.", "lift the block."),
    }
    for number, (verdict, next_step) in answers.items():
        page.goto(f"{live_server.url}/admin/notifier_history/delivery/?q=u4")
        ask(number)
        page.locator("#result_list").get_by_role("link", name=verdict).click()
        expect(page.locator("#verdict")).to_contain_text(next_step)
        expect(page.locator("#message")).to_contain_text("Your code is ••••••")

    page.get_by_text("Lift this block").click()
    page.get_by_label("Note").fill("Their line is back.")
    page.get_by_role("button", name="Lift").click()
    expect(page.locator("#timeline b").last).to_have_text("Block lifted by admin.")
