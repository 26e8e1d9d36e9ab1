"""Reviewing, starting and watching campaigns in admin."""

import re
import subprocess
import sys

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from lxml.html import document_fromstring
from playwright.sync_api import expect

import notifier
from apps.campaigns import drafting, lifecycle
from apps.campaigns.models import Campaign
from apps.catalog.importing import import_catalog
from apps.console.campaigning import progress, reviewing
from apps.delivery.models import Waiting
from apps.history.models import Delivery
from apps.recipients.models import Recipient
from notifier.errors import Conflict
from tests.browser import sign_in
from tests.campaigns.crowds import crowd, finish, started, status
from tests.console.test_campaign_form import LIST, draft
from tests.pipeline import pass_time

LETTER = """
[templates.letter]
category = "marketing"
params = { code = { example = "EXAMPLE" }, price = { example = 5, required = false } }
content.en.email = { subject = "Use {{ code }}", body = "Your code is {{ code }}. {{ price | default(1) | number }}" }
content.pt.email = { subject = "Usa {{ code }}", body = "O teu código é {{ code }}." }
content.en.sms = { body = "Code {{ code }}" }
"""


def words(page):
    return " ".join(document_fromstring(page.text).text_content().split())


def start_url(client, campaign):
    [button] = document_fromstring(client.get(f"{LIST}{campaign.pk}/change/").text).xpath("//*[@name='reviewed']")
    return f"{LIST}{campaign.pk}/start/?reviewed={button.get('value')}"


def logged():
    return list(LogEntry.objects.order_by("pk").values_list("change_message", flat=True))


def test_a_campaign_is_written_tested_paused_and_finished(pipeline, sandbox, live_server, admin_user, page):
    import_catalog(LETTER)
    ids = crowd(41, attributes={"plan": "pro"})
    crowd(3, prefix="free")
    notifier.set_preferences(ids[0], opted_out=True)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    sign_in(page, live_server.url, admin_user)
    page.goto(f"{live_server.url}{LIST}add/")
    page.get_by_label("Name").fill("Spring <b>")
    page.get_by_label("Template", exact=True).select_option("offer")
    page.get_by_role("button", name="Add a variant").click()
    page.get_by_label("Template", exact=True).last.select_option("letter")
    page.get_by_role("textbox", name="code").fill("<i>SPRING</i>")
    page.get_by_label("Email").check()
    page.get_by_label("Subscribed to").select_option("news")
    for _ in range(2):
        page.get_by_role("button", name="Add an attribute filter").click()
    page.locator("#filter-rows").get_by_role("button", name="Remove").first.click()
    page.get_by_label("Attribute").fill("plan")
    page.get_by_label("Value").fill("pro")
    page.get_by_label("Again and again").check()
    page.get_by_label("Schedule").fill("0 9 * * MON")
    expect(page.locator("#runs li")).to_have_count(5)
    page.get_by_label("As soon as it is started").check()
    page.get_by_label("People a second").fill("20")
    page.get_by_role("button", name="Save and review").click()

    expect(page.locator("#facts")).to_contain_text("People subscribed to news, and whose plan is “pro”")
    expect(page.locator("#reach .figures b")).to_have_text(["41", "40", "1", "0"])
    expect(page.frame_locator("iframe").get_by_text("An offer for Alex Example")).to_be_visible()
    page.get_by_label("Email (pt)").check()
    expect(page.frame_locator("iframe").get_by_text("O teu código é <i>SPRING</i>.")).to_be_visible()
    page.get_by_role("button", name="Send me a test").click()
    expect(page.locator("#tested")).to_have_text("The test is waiting.")
    pipeline.settle()
    expect(page.locator("#tested")).to_have_text("The test was sent.")
    assert [(mail.to, mail.subject) for mail in sandbox.received("email")] == [(admin_user.email, "Usa <i>SPRING</i>")]

    page.get_by_role("button", name="Start…").click()
    page.get_by_role("button", name="Send to 41 people now").click()
    expect(page.locator("#status")).to_have_text("Running")
    campaign = Campaign.objects.get()
    pipeline.run(lambda: len(sandbox.arrivals()) > 5 and Campaign.objects.get().expected)
    expect(page.locator("#people")).to_contain_text("of 41 people")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#status")).to_have_text("Paused")
    pipeline.settle(within=0)
    assert 0 < int(page.locator("progress").get_attribute("value")) < 100
    assert len(sandbox.arrivals()) < 41

    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#status")).to_have_text("Running")
    finish(pipeline, campaign)
    expect(page.locator("#status")).to_have_text("Finished")
    expect(page.locator("progress")).to_have_attribute("value", "100")
    expect(page.locator("#count-sent")).to_have_text("40 sent")
    expect(page.locator("#reasons")).to_contain_text("They have not agreed to this kind of message")
    assert sum(map(int, page.locator("#variants td:nth-child(2)").all_inner_texts())) == 40
    assert [count for count, _ in sandbox.arrivals().values()] == [1] * 41
    with page.expect_download() as download:
        page.get_by_role("link", name="Export results as CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 42
    assert logged()[2:] == ["Started.", "Paused.", "Resumed.", "Exported its results."]
    assert not errors


@pytest.mark.parametrize("change", ["draft", "template"])
def test_only_the_draft_that_was_reviewed_starts(catalog, staff, change):
    import_catalog(LETTER)
    editor, campaign = staff("Editor"), draft(template_id="letter", template_params={"code": "A"})
    url = start_url(editor, campaign)
    assert "to 0 people?" in editor.get(url).text
    if change == "draft":
        drafting.revise(campaign.pk, campaign.plan.model_copy(update={"template_params": {"code": "B"}}))
    else:
        import_catalog(LETTER.replace("Use", "Try"))
    assert "has changed since you reviewed it" in editor.post(url, follow=True).text
    with pytest.raises(Conflict):
        reviewing.start(campaign.pk, url.rpartition("=")[2])
    assert (status(campaign), Waiting.objects.count(), logged()) == ("draft", 0, [])
    url = start_url(editor, campaign)
    editor.post(url)
    assert "no longer a draft" in editor.post(url, follow=True).text
    assert (status(campaign), logged()) == ("running", ["Started."])


def test_a_draft_that_cannot_be_sent_says_why_and_does_not_start(catalog, staff):
    import_catalog(LETTER)
    editor, campaign = staff("Editor"), draft(template_id="letter", template_params={"code": "A", "price": "free"})
    page = editor.get(f"{LIST}{campaign.pk}/change/")
    assert "cannot start as it is.letter: Email body (en)" in words(page)
    assert 'name="reviewed"' not in page.text
    editor.post(f"{LIST}{campaign.pk}/start/?reviewed={reviewing.Review(campaign).fingerprint}")
    assert status(campaign) == "draft"
    by_sms = draft(template_id="letter", template_params={"code": "A", "price": "free"}, channels=["sms"])
    assert editor.get(start_url(editor, by_sms)).status_code == 200
    import_catalog(LETTER.replace("params = {", "params = { shop = { example = 'x' },"), force=True)
    assert "Params, shop: This param is required." in words(editor.get(f"{LIST}{by_sms.pk}/change/"))


def test_a_preview_can_run_nothing_and_a_test_names_what_it_lacks(catalog, staff):
    editor, own = staff("Editor"), f"{LIST}{draft().pk}"
    frame = editor.get(f"{own}/frame/?message=offer/email/en")
    assert frame["Content-Security-Policy"].startswith("sandbox")
    assert editor.get(f"{own}/frame/?message=code/sms/en").status_code == 404
    assert "has no email address" in editor.post(f"{own}/test/?message=offer/email/en").text


def test_variants_count_by_their_weight_and_exclusions_are_left_out(catalog, staff):
    ids = crowd(9)
    Recipient.objects.create(pk="bare")
    for id_ in ids[:4]:
        notifier.set_preferences(id_, opted_out=True)
    variants = [{"template_id": "offer", "weight": 3}, {"template_id": "receipt"}]
    campaign = draft(variants=variants, template_params={"ref": "r"}, channels=["email"], exclude=[ids[-1]])
    shown = words(staff("Support").get(f"{LIST}{campaign.pk}/reach/"))
    assert "9 in the audience ≈ 5 would get it ≈ 3 excluded by consent ≈ 1 with no usable address" in shown


def test_failures_are_counted_and_sent_again_once(pipeline, sandbox, staff):
    ids = crowd(3)
    sandbox.script(f"{ids[0]}-device", "bad_message")
    campaign, editor = started(), staff("Editor")
    finish(pipeline, campaign)
    own = f"{LIST}{campaign.pk}"
    page = editor.get(f"{own}/change/").text
    assert "The provider or a filter refused it" in page
    assert f"{own}/failures/" in page
    assert ("?campaign=" in page, "/export/" in page) == (False, False)
    assert f"?campaign={campaign.pk}" in staff("Support").get(f"{own}/change/").text
    assert "Send again to the 1 person it failed for" in words(editor.get(f"{own}/failures/"))
    assert editor.post(f"{own}/resend/").url == editor.post(f"{own}/resend/").url
    assert "were sent Spring (again)" in words(editor.get(f"{own}/failures/"))
    assert "is finished, so it cannot be paused" in editor.post(f"{own}/pause/", follow=True).text
    assert logged() == ["Sent again to those it failed for."]


def test_a_repeating_campaign_shows_its_runs_and_is_cancelled_after_a_question(pipeline, staff):
    crowd(2)
    series, operator = started(repeat={"cron": "0 9 1 1 *"}), staff("Operator")
    Campaign.objects.update(next_at=series.created_at)
    pass_time(days=400)
    pipeline.run(lambda: series.runs.filter(status="finished").exists())
    run = series.runs.get()
    page = operator.get(f"{LIST}{series.pk}/change/")
    assert "Its runs have been for 2 people in all." in words(page)
    assert str(run.pk) in page.text
    assert "This is one run of Spring" in words(operator.get(f"{LIST}{run.pk}/change/"))
    assert str(run.pk) not in operator.get(LIST).text
    assert str(run.pk) in operator.get(f"{LIST}?kind=runs&series={series.pk}").text
    editor = staff("Editor")
    assert "cannot be undone" in editor.get(f"{LIST}{series.pk}/cancel/").text
    assert status(series) == "scheduled"
    editor.post(f"{LIST}{series.pk}/cancel/")
    assert (status(series), logged()) == ("cancelled", ["Cancelled."])


@pytest.mark.parametrize(
    ("fields", "queued", "percent"),
    [
        ({"people": 50, "expected": 100}, 10, 40),
        ({"people": 50, "expected": 40}, 0, 99),
        ({"people": 50, "fanned_out": True}, 5, 90),
        ({"people": 0}, 0, 0),
    ],
)
def test_progress_counts_people_still_to_come_and_messages_that_wait(fields, queued, percent):
    campaign = Campaign(status="running", request='{"name":"n","template_id":"t","audience":{"all":true}}', **fields)
    assert progress.percent(campaign, {"sent": 50 - queued, "queued": queued}) == percent


def test_a_slow_campaign_shows_progress_and_an_operator_can_pause_and_resume_it(pipeline, sandbox, staff):
    crowd(4)
    campaign, operator = started(rate=0.01), staff("Operator")
    pipeline.run(lambda: Delivery.objects.filter(status="sent").exists())
    assert Campaign.objects.get().expected is None
    for deed, then in (("pause", "paused"), ("resume", "running")):
        page = operator.get(f"{LIST}{campaign.pk}/standing/")
        assert "25% 1 of 4 people" in words(page)
        assert (f"/{deed}/" in page.text, "/cancel/" in page.text) == (True, False)
        operator.post(f"{LIST}{campaign.pk}/{deed}/")
        assert status(campaign) == then


def test_the_list_hides_topic_sends_counts_nothing_and_has_no_query_per_row(catalog, staff):
    viewer = staff("Support")

    def listed(query=""):
        with CaptureQueriesContext(connection) as queries:
            page = document_fromstring(viewer.get(LIST + query).text)
        assert not [one for one in queries if re.search("COUNT.*notifier_campaigns", one["sql"])]
        return [link.text for link in page.xpath("//*[@id='result_list']//tbody//th/a")], len(queries)

    draft(name="First")
    _, few = listed()
    started(name="Second")
    notifier.notify_topic("offer", "news")
    assert listed() == (["Second", "First"], few)
    assert listed("?q=fir")[0] == listed("?status__exact=draft")[0] == ["First"]
    assert listed("?kind=topics")[0] == listed("?kind=topics&q=news")[0] == ["offer to news"]
    assert listed("?q=%00")[0] == []
    assert viewer.get(f"{LIST}nothing/change/").status_code == 404


NEEDS = {
    **dict.fromkeys(["GET change", "GET reach", "GET preview", "GET frame", "GET standing", "GET failures"], "view"),
    **dict.fromkeys(["GET edit", "POST edit", "POST pause", "GET cancel", "POST cancel"], "change"),
    **dict.fromkeys(["GET start", "POST start", "POST resume", "POST resend"], "start"),
    **dict.fromkeys(["POST test", "GET test-outcome"], "add change start"),
    "GET export": "export",
    "GET delete": "delete",
    "POST delete": "delete",
}


@pytest.mark.parametrize("verb", ["", "view", "add", "change", "delete", "start", "export"])
def test_every_address_checks_its_own_permission(catalog, staff, verb):
    client, campaign = staff(), lifecycle.start(draft().pk)
    granted = {verb, "view"} if verb else set()
    client.user.user_permissions.set(Permission.objects.filter(codename__in=[f"{one}_campaign" for one in granted]))
    for request, verbs in NEEDS.items():
        method, name = request.split()
        refused = client.generic(method, f"{LIST}{campaign.pk}/{name}/").status_code == 403
        assert refused == granted.isdisjoint(verbs.split()), request
    assert (client.get(f"{LIST}add/").status_code == 200) == (verb == "add")
    assert (client.post(f"{LIST}add/").status_code == 403) == (verb != "add")


def test_a_get_changes_nothing(catalog, admin_client):
    campaign = started()
    for name in ("pause", "resume", "resend", "test"):
        assert admin_client.get(f"{LIST}{campaign.pk}/{name}/").status_code == 405
    assert (status(campaign), logged()) == ("running", [])


def test_loading_the_admin_loads_none_of_the_pages():
    script = "import django, sys; django.setup(); print(*sorted(n for n in sys.modules if '.campaigning.' in n))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["apps.console.campaigning.access", "apps.console.campaigning.admin"]
