import json
import re
from copy import deepcopy
from datetime import timedelta
from uuid import UUID

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission, User
from django.test import Client
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from lxml.html import document_fromstring

import notifier
from apps.catalog import versions
from apps.catalog.importing import import_catalog
from apps.catalog.models import Layout, Template
from apps.console.editing import diffs, exchange, recent, trials
from apps.history.ids import first_id_at
from apps.history.models import Delivery, Digest, Notification
from notifier.errors import Invalid
from tests.pipeline import CATALOG, person

pytestmark = pytest.mark.usefixtures("catalog")

EVERYTHING = ("change_template", "publish_template", "change_layout", "add_layout")
LIKES = """
[templates.likes]
category = "social"
digest = { window = 600 }
params.who.example = "Ana"
content.en.push.body = "{{ digest.count }} likes"
"""


class Editor:
    """Does what the page's script does."""

    def __init__(self, key="receipt", name="editor", may=EVERYTHING, model=Template):
        self.user, _ = User.objects.get_or_create(username=name, is_staff=True, email=f"{name}@example.com")
        self.user.user_permissions.set(Permission.objects.filter(codename__in=may))
        self.client = Client()
        self.client.force_login(self.user)
        self.url = f"/admin/notifier_catalog/{model._meta.model_name}/{model.objects.get(key=key).pk}/"
        self.page = self.client.get(f"{self.url}change/")
        if self.page.status_code == 200:
            self.state = json.loads(document_fromstring(self.page.text).get_element_by_id("setup").text)["state"]
            self.text = deepcopy(self.state["text"])

    def write(self, path, value):
        locale, channel, field = path.split("/")
        self.text.setdefault(locale, {}).setdefault(channel, {})[field] = value
        return self

    def post(self, action, **body):
        return self.client.post(f"{self.url}{action}/", {"text": self.text, **body}, content_type="application/json")

    def submit(self, action, **extras):
        seen = {"live": self.state["live"]} if "live" in self.state else {}
        answer = self.post(action, base=self.state["text"], **seen, **extras).json()
        self.state, self.text = answer.get("state", self.state), answer.get("merged", self.text)
        return answer

    def tab(self, action, name, **extras):
        locale, channel = name.split("/")
        return self.post(action, locale=locale, channel=channel, **extras).json()

    def roll_back(self, number, seen=None):
        form = {"number": number, "live": seen or template().live.number}
        return words(self.client.post(f"{self.url}roll-back/", form, follow=True).text)


def words(html):
    return " ".join(document_fromstring(html).text_content().split())


def template(key="receipt"):
    return Template.objects.get(key=key)


def live_sms():
    return template().live.spec["content"]["en"]["sms"]["body"]


def faults(answer):
    return [("/".join(problem["path"]), problem["line"]) for problem in answer["problems"]]


def test_an_untouched_editor_changes_nothing():
    import_catalog(CATALOG.replace('subject = "Receipt', 'from = "a@example.com", subject = "A\\r\\r\\nreceipt'))
    assert "Nothing has changed" in Editor().submit("publish")["message"]
    assert template().content == template().imported


def test_saving_makes_a_draft_and_publishing_makes_it_live():
    editor = Editor().write("en/in_app/body", "Ref {{ ref }}").write("en/email/format", "html")
    del editor.text["pt"]
    assert editor.submit("save")["state"]["status"] == "Version 1 is live, with unpublished changes"
    assert not versions.live(["receipt"])["receipt"].has_content("in_app")
    assert "Version 2 of receipt is now live" in editor.submit("publish")["message"]
    (content,) = template().live.spec["content"].values()
    assert (content["in_app"], set(content["email"])) == ({"body": "Ref {{ ref }}"}, {"subject", "html"})
    activity = words(editor.client.get(f"{editor.url}history/").text)
    assert re.search(r"UTC ?editor ?Saved a draft\. .* UTC ?editor ?Published version 2\.", activity)


@pytest.mark.parametrize(
    ("path", "text", "fault"),
    [
        ("pt/sms/body", "Olá\n{{ nome }}", ("pt/sms/body", 2)),
        ("en/email/body", "a\nb\n{{ ref | date }}", ("en/email/body", 3)),
        ("en/email/body", " ", ("en/email/body", None)),
        ("en/email/from", "me", ("en/email/from", None)),
        ("en/sms/body", "", ("en/sms", None)),
    ],
)
def test_a_refusal_points_at_the_line_and_keeps_the_draft(path, text, fault):
    answer = Editor().write(path, text).submit("publish")
    assert (answer["message"], faults(answer)) == ("Saved as a draft, but not published.", [fault])
    assert template().live.number == 1
    assert template().has_unpublished_changes


@pytest.mark.parametrize("path", ["en/sms/params", "en/fax/body", "english/sms/body", "en/email/format"])
def test_what_is_not_content_cannot_be_saved(path):
    assert Editor().write(path, "x").post("save", base={}).status_code == 422
    assert not template().has_unpublished_changes


def test_an_unreadable_or_huge_request_is_refused_with_a_sentence(monkeypatch):
    editor = Editor()
    assert "NUL" in editor.write("en/sms/body", "\0").submit("save")["problems"][0]["message"]
    assert "half of a character" in editor.write("en/sms/body", "\ud800").submit("save")["problems"][0]["message"]
    monkeypatch.setattr(exchange, "MAX_BODY", 100)
    assert "more than the editor can take" in editor.submit("save")["problems"][0]["message"]


def test_each_channel_is_previewed_from_unsaved_text():
    editor = Editor().write("en/sms/body", "a" * 159 + "€").write("pt/sms/body", "{% broken")
    assert dict(editor.tab("preview", "en/sms")["facts"]) == {"Encoding": "GSM-7", "Parts": "2", "Characters": "160"}
    assert dict(editor.write("en/sms/body", "ã\xa0b").tab("preview", "en/sms")["facts"])["Not in GSM-7"] == "ã U+00A0"
    email = editor.tab("preview", "en/email", sample=1)
    assert email["facts"] == [["Subject", "Receipt r1"]]
    assert "Hi , ref r1." in words(email["html"])
    assert "Hi , ref r1." in words(email["text"])
    for channel in ("push", "in_app"):
        assert (
            "&lt;b&gt;r1" in editor.write(f"en/{channel}/body", "<b>{{ ref }}").tab("preview", f"en/{channel}")["html"]
        )
    assert not template().has_unpublished_changes


def test_a_preview_is_bounded_and_reports_what_only_other_values_show():
    editor = Editor().write("en/sms/body", "a\n{% for n in range(10**9) %}x{% endfor %}")
    assert faults(editor.tab("preview", "en/sms")) == [("en/sms/body", 2)]
    answer = editor.write("en/sms/body", "{{ coupon }}").tab("preview", "en/sms")
    assert "c1" in answer["html"]
    assert "without the optional params" in answer["problems"][0]["message"]


def sent(params, hours_ago=0, key="receipt"):
    """A notification in history, accepted long before it was planned."""
    at, version = timezone.now() - timedelta(hours=hours_ago), template(key).live
    serial = Notification.objects.count()
    same = {"user_id": "u1", "version": version, "priority": "normal"}
    notification = Notification.objects.create(
        id=UUID(int=serial + 1), params=json.dumps(params), expires_at=at, default_expiry=True, **same
    )
    id_ = UUID(int=first_id_at(at).int + serial)
    Delivery.objects.create(id=id_, notification=notification, channel="sms", status="sent", rank=2, **same)


def test_text_that_real_params_would_break_is_not_published_and_they_are_not_shown():
    import_catalog(CATALOG.replace('example = "r1"', 'example = "12"'))
    person(name="Private Name")
    sent({"ref": "7"})
    sent({"ref": "private-ref"}, hours_ago=200)
    answer = Editor().write("pt/sms/body", "{{ recipient.name }}\n{{ ref | number }}").submit("publish")
    assert faults(answer) == [("pt/sms/body", 2)]
    assert "1 of 2 recent notifications" in answer["problems"][0]["message"]
    assert "private" not in json.dumps(answer).lower()
    assert (template().live.number, template().published.count(), answer["state"]["live"]) == (2, 2, 2)
    assert "number" in template().content["pt"]["sms"]["body"]


def test_params_that_failed_before_do_not_bar_an_edit():
    sent({"ref": {"an": "object"}})
    answer = Editor().write("en/sms/body", "Thanks, {{ ref }}").submit("publish")
    assert "is now live. It was checked with the examples and 1 recent notification. Some" in answer["message"]
    assert ("en/sms/body", 1) in faults(answer)


def test_samples_fit_today_s_declarations():
    import_catalog(LIKES)
    sent({"code": "••••••", "gone": 1}, key="code")
    sent({}, key="code")
    sent({"who": "Bo", "digest": {"count": 9, "items": []}}, key="likes")
    assert [sample.params for sample in recent.samples(template("code"))] == [{"code": "123456"}]
    assert [sample.params["digest"]["count"] for sample in recent.samples(template("likes"))] == [9]


def test_the_search_for_real_params_is_bounded_and_prefers_hours_where_they_can_be_found(monkeypatch):
    monkeypatch.setattr(recent, "HOURS", 1)
    monkeypatch.setattr(recent, "READ_PER_HOUR", 2)
    for hours_ago, others in ((1, 2), (2, 2), (3, 0), (4, 1)):
        sent({"ref": hours_ago}, hours_ago)
        for _ in range(others):
            sent({}, hours_ago, "offer")
    assert [sample.params for sample in recent.samples(template())] == [{"ref": 3}]


def test_missing_and_outdated_translations_are_marked_in_the_tabs_and_the_list():
    editor = Editor().write("en/sms/body", "New")
    marks = editor.submit("save")["state"]["marks"]
    assert (marks["pt/sms"], marks["pt/email"], marks["fr/sms"]) == ("outdated", "missing", "missing")
    listed = words(editor.client.get("/admin/notifier_catalog/template/?q=receipt").text)
    assert "Missing: fr, pt Outdated: pt" in listed
    assert "pt/sms" not in editor.submit("save", confirmed=["pt/sms"])["state"]["marks"]


def test_the_second_to_save_keeps_their_text_and_is_told_what_changed_and_by_whom():
    first, second = Editor(name="first"), Editor(name="second")
    first.write("en/sms/body", "<i>First</i>").write("en/push/title", "Theirs").submit("save")
    told = words(second.write("en/sms/body", "Second").submit("publish")["overtaken"])
    assert "last by first, " in told
    assert "SMS body (en) You changed this too" in told
    assert "Push title (en) Receipt Theirs" in told
    assert (template().live.number, template().content["en"]["sms"]["body"]) == (1, "<i>First</i>")
    second.submit("publish")
    assert (live_sms(), template().content["en"]["push"]["title"]) == ("Second", "Theirs")


def test_versions_are_compared_by_field_and_a_rollback_restores_content_only():
    import_catalog(CATALOG.replace("Recibo", "Fatura").replace("[templates.receipt]", "[templates.receipt]\nttl = 60"))
    editor = Editor().write("en/in_app/body", "New channel")
    editor.submit("publish")
    compared = editor.client.get(f"{editor.url}versions/?from=1&to=draft").text
    assert "<del>Recibo</del> {{ ref }}" in compared
    assert "They also differ in the time to live." in compared
    assert "Channels that were added since then stay" in editor.roll_back(1)
    live = versions.live(["receipt"])["receipt"]
    assert (live.number, live.ttl, live.content["pt"]["sms"]["body"]) == (4, 60, "Recibo {{ ref }}")
    assert live.has_content("in_app")
    assert not template().has_unpublished_changes
    for number in ("0", "9", "x", "9" * 30):
        assert editor.client.get(f"{editor.url}versions/?from={number}").status_code == 404


def test_a_rollback_spares_a_draft_and_is_not_undone_unawares():
    editor = Editor().write("en/sms/body", "Two")
    editor.submit("publish")
    editor.write("en/sms/body", "Draft").submit("save")
    other = Editor(name="other")
    assert "editor has just published version 2" in other.roll_back(1, seen=1)
    assert "left as it is" in other.roll_back(1)
    assert "other published version 3 while you were editing" in editor.submit("publish")["overtaken"]
    assert live_sms().startswith("Receipt")
    editor.submit("publish")
    assert live_sms() == "Draft"


def test_a_rollback_to_text_that_needs_a_withdrawn_param_is_refused():
    import_catalog(CATALOG.replace("{{ coupon }}", "").replace("coupon = ", "# "))
    assert "SMS body (en), line 1: “coupon” is not declared." in Editor().roll_back(1)
    assert (template().live.number, template().has_unpublished_changes) == (2, False)


@given(*[st.text("ab \n", max_size=60)] * 2)
def check_a_diff_holds_both_texts(old, new):
    rows = list(diffs.rows(old, new))
    if not any(row.skipped for row in rows):
        assert "".join(piece for row in rows for piece, _ in row.old) == old
        assert "".join(piece for row in rows for piece, _ in row.new) == new
    assert all(row.same for row in rows) == (old == new)


def test_a_diff_holds_both_texts_and_folds_what_is_unchanged():
    check_a_diff_holds_both_texts()
    assert [row.skipped for row in diffs.rows("a\n" * 5000 + "b", "a\n" * 5000 + "c")] == [0, 4996, 0, 0]


def test_a_layout_says_what_it_republishes_and_leaves_drafts_alone():
    Editor().write("en/sms/body", "Draft").submit("save")
    editor, late = (Editor("default", name, model=Layout) for name in ("editor", "late"))
    assert "republishes the live content of code, offer, overflow_summary, receipt." in words(editor.page.text)
    editor.text["source"] = "<p>\n{{ nope }}"
    assert faults(editor.post("preview").json()) == faults(editor.submit("publish")) == [("source", 2)]
    editor.text["source"] = "<p>Shop</p>{{ content }}"
    assert "ShopHi Alex Example" in words(editor.post("preview", around="receipt").json()["html"])
    assert editor.submit("publish")["message"].endswith("with it code, offer, overflow_summary, receipt.")
    assert template().live.snapshot["layouts"] == {"default": {"html": "<p>Shop</p>{{ content }}"}}
    assert live_sms().startswith("Receipt")
    late.text["source"] = "Mine {{ content }}"
    assert "last by editor" in late.submit("save")["overtaken"]
    assert (late.text["source"], Layout.objects.get().source) == ("Mine {{ content }}", "<p>Shop</p>{{ content }}")


@pytest.mark.parametrize("written_as", ["html", "mjml"])
def test_a_new_layout_starts_as_a_draft_that_works(written_as):
    client = Editor().client
    assert "choose another key" in client.post("/admin/notifier_catalog/layout/add/", {"key": "none"}).text
    client.post("/admin/notifier_catalog/layout/add/", {"key": "bare", "format": written_as})
    editor = Editor("bare", model=Layout)
    assert editor.state["status"] == "Not published"
    assert "A heading" in editor.post("preview").json()["html"]
    assert editor.submit("publish")["message"] == "Published bare."


@pytest.mark.parametrize(
    ("model", "may", "allowed"),
    [
        (Template, ["publish_template"], ""),
        (Template, ["view_template"], "change versions preview"),
        (Template, ["change_template"], "change versions preview save test test-outcome"),
        (Template, ["view_template", "publish_template"], "change versions preview publish roll-back"),
        (Layout, ["change_template", "publish_template"], ""),
        (Layout, ["view_layout", "publish_template"], "change preview"),
        (Layout, ["change_layout"], "change preview save"),
        (Layout, ["change_layout", "publish_template"], "change preview save publish"),
    ],
)
def test_each_address_needs_its_permission_and_changes_need_post(model, may, allowed):
    editor = Editor("receipt" if model is Template else "default", may=may, model=model)
    reads, writes = ["change"], ["preview", "save", "publish"]
    if model is Template:
        reads, writes = [*reads, "versions", "test-outcome"], [*writes, "test", "roll-back"]
    for action in reads + writes:
        address = f"{editor.url}{action}/"
        expected = 403 if action not in allowed.split() else 200 if action in reads else 405
        assert editor.client.get(address).status_code == expected, action
        if action in writes:
            assert (editor.client.post(address).status_code == 403) == (expected == 403), action
        assert Client().post(address).status_code == 302


def test_someone_who_may_only_publish_cannot_slip_an_edit_in():
    Editor().write("en/sms/body", "Reviewed").submit("save")
    publisher = Editor(name="publisher", may=["view_template", "publish_template"])
    assert publisher.write("en/sms/body", "Mine").post("publish", base=publisher.state["text"]).status_code == 403
    publisher.write("en/sms/body", "Reviewed").submit("publish")
    assert live_sms() == "Reviewed"


def test_a_test_of_a_draft_is_sent_and_kept_in_history_and_never_goes_live(pipeline, sandbox, admin_client):
    editor = Editor("offer").write("en/sms/body", "Draft for {{ recipient.name }}").write("en/email/subject", "Draft")
    assert editor.tab("test", "en/sms", to="+1 303 555 0199")["testTo"]["sms"] == "+13035550199"
    for _ in range(2):
        editor.tab("test", "en/sms")
    editor.tab("test", "en/email", to="somebody@example.com")
    Editor("code").tab("test", "en/email")
    person()
    notifier.notify("offer", "u1", channels=["email"])
    pipeline.settle()
    assert [sms.body for sms in sandbox.received("sms")] == ["Draft for editor"] * 3
    assert {email.subject for email in sandbox.received("email")} == {"Draft", "Offer", "Your code"}
    tests = Delivery.objects.filter(version__number=0, status="sent")
    assert {delivery.address for delivery in tests} == {"+13035550199", "editor@example.com"}
    assert not Notification.objects.filter(params__contains="123456")
    assert trials.outcome(editor.user) == ("The test was sent.", True)
    assert LogEntry.objects.filter(change_message="Sent a test (SMS, en) to +13035550199.").count() == 3
    delivery = tests.get(channel="email", version__template__key="offer")
    page = words(admin_client.get(f"/admin/notifier_history/delivery/{delivery.pk}/change/").text)
    assert ("offer, as a test by staff" in page, "It cannot be resent. It was a test" in page) == (True, True)
    assert "Version 2 of offer" in editor.submit("publish")["message"]
    assert words(editor.client.get(f"{editor.url}versions/").text).count("Roll back ") == 1


def test_a_test_stays_out_of_a_person_s_digest_and_respects_their_choices(pipeline, sandbox):
    import_catalog(LIKES)
    person()
    notifier.notify("likes", "u1", {"who": "Bo"})
    editor = Editor("likes").write("en/push/body", "Draft {{ digest.count }}")
    editor.tab("test", "en/push", to="u1")
    pipeline.settle()
    assert [push.body for push in sandbox.received("push")] == ["Draft 3"]
    assert Digest.objects.get().count == 1
    notifier.set_preferences("u1", opted_out=True)
    trials.send(versions.live(["likes"])["likes"], {"who": "Bo"}, by=editor.user, channel="push")
    pipeline.settle()
    assert trials.outcome(editor.user) == ("The test was not sent. They have not agreed to this kind of message.", True)


def test_a_test_goes_to_a_recipient_s_number_only_if_they_have_agreed():
    notifier.set_recipient("u1", phone="+13035550199")
    editor = Editor("offer")
    for choices in ({}, {"categories": {"marketing": {"sms": True}}, "opted_out": True}):
        notifier.set_preferences("u1", **choices)
        assert "has not agreed" in editor.tab("test", "en/sms", to="+1 303 555 0199")["problems"][0]["message"]
    assert not Notification.objects.exists()
    notifier.set_preferences("u1", opted_out=False)
    assert "problems" not in editor.tab("test", "en/sms", to="+1 303 555 0199")


def test_tests_are_limited_and_a_refused_one_leaves_nothing(monkeypatch):
    monkeypatch.setattr(trials, "PER_HOUR", 1)
    editor = Editor()
    for channel, to, reason in (("sms", "", "Give the number"), ("sms", "12", "country code"), ("push", "x", "No rec")):
        assert reason in editor.tab("test", f"en/{channel}", to=to)["problems"][0]["message"]
    assert (template().versions.count(), Notification.objects.count()) == (1, 0)
    assert "problems" not in editor.tab("test", "en/email")
    assert editor.post("test", locale="en", channel="email").status_code == 429
    with pytest.raises(Invalid, match="no email address"):
        trials.send(template().live, {"ref": 1}, by=User.objects.create(username="other"), channel="email")
    assert Notification.objects.count() == 1
