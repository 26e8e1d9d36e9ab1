"""Every group against every address of the admin."""

import re

import pytest
from django.contrib import admin
from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.auth.models import Group, Permission
from django.db import transaction
from django.http import HttpResponseForbidden
from django.test import Client
from django.urls import get_resolver

from apps.campaigns import drafting
from apps.campaigns.imports.models import Import
from apps.campaigns.plans import Plan
from apps.catalog.models import Category, Layout, Template
from apps.console import roles
from apps.console.models import Role
from apps.history.models import Delivery
from apps.intake import keys
from apps.operations.webhooks.models import WebhookEndpoint
from apps.recipients.models import Block
from notifier import notify
from notifier.validation import parse
from tests.pipeline import person

GROUPS = {"E": ["Editor"], "S": ["Support"], "O": ["Operator"], "N": ["Engineer"], "x": []}

# The address under /admin/, who may GET it, and who may POST to it: (E)ditor, (S)upport, (O)perator, e(N)gineer, and
# x for staff in no group. Everybody else must get 403 or 405, and strangers the login page. A star stands for an id.
TABLE = """
.                                                ESONx ESONx
search/                                          ESONx ESONx
jsi18n/                                          ESONx -
logout/                                          -     ESONx
password_change/                                 ESONx ESONx
password_change/done/                            ESONx -
autocomplete/                                    -     -

notifier_console/dashboard/                      ESON  ESON
notifier_console/dashboard/pause/                -     O
notifier_console/dashboard/resume/               -     O
notifier_delivery/deadletter/                    O     O

notifier_catalog/template/                       ESN   ESN
notifier_catalog/template/add/                   -     -
notifier_catalog/template/*/change/              ESN   -
notifier_catalog/template/*/history/             ESN   ESN
notifier_catalog/template/*/delete/              -     -
notifier_catalog/template/*/preview/             -     ESN
notifier_catalog/template/*/save/                -     EN
notifier_catalog/template/*/publish/             -     EN
notifier_catalog/template/*/test/                -     EN
notifier_catalog/template/*/test-outcome/        EN    -
notifier_catalog/template/*/versions/            ESN   -
notifier_catalog/template/*/roll-back/           -     EN
notifier_catalog/layout/                         EN    EN
notifier_catalog/layout/add/                     EN    EN
notifier_catalog/layout/*/change/                EN    -
notifier_catalog/layout/*/history/               EN    EN
notifier_catalog/layout/*/delete/                EN    EN
notifier_catalog/layout/*/preview/               -     EN
notifier_catalog/layout/*/save/                  -     EN
notifier_catalog/layout/*/publish/               -     EN
notifier_catalog/category/                       EN    EN
notifier_catalog/category/add/                   N     N
notifier_catalog/category/*/change/              EN    N
notifier_catalog/category/*/history/             EN    EN
notifier_catalog/category/*/delete/              N     N

notifier_history/delivery/                       SON   -
notifier_history/delivery/*/change/              SON   -
notifier_history/delivery/*/email/               SON   -
notifier_history/delivery/*/resend/              -     S
notifier_history/delivery/notification/*/        SON   -
notifier_history/delivery/notification/*/cancel/ -     S
notifier_recipients/recipient/                   S     -
notifier_recipients/recipient/*/change/          S     -
notifier_recipients/recipient/*/opt-out/         -     S
notifier_recipients/recipient/block/*/lift/      -     S
notifier_recipients/reply/                       S     -

notifier_campaigns/campaign/                     ESON  ESON
notifier_campaigns/campaign/add/                 E     E
notifier_campaigns/campaign/*/change/            ESON  -
notifier_campaigns/campaign/*/history/           ESON  ESON
notifier_campaigns/campaign/*/delete/            E     E
notifier_campaigns/campaign/*/edit/              E     E
notifier_campaigns/campaign/*/reach/             ESON  -
notifier_campaigns/campaign/*/preview/           ESON  -
notifier_campaigns/campaign/*/frame/             ESON  -
notifier_campaigns/campaign/*/test/              -     E
notifier_campaigns/campaign/*/test-outcome/      E     -
notifier_campaigns/campaign/*/start/             E     E
notifier_campaigns/campaign/*/standing/          ESON  -
notifier_campaigns/campaign/*/failures/          ESON  -
notifier_campaigns/campaign/*/pause/             -     EO
notifier_campaigns/campaign/*/resume/            -     EO
notifier_campaigns/campaign/*/cancel/            E     E
notifier_campaigns/campaign/*/resend/            -     E
notifier_campaigns/campaign/*/export/            N     -
notifier_campaigns/import/                       N     N
notifier_campaigns/import/add/                   N     N
notifier_campaigns/import/*/change/              N     -
notifier_campaigns/import/*/history/             N     N
notifier_campaigns/import/*/delete/              -     -
notifier_campaigns/import/*/confirm/             -     N
notifier_campaigns/import/*/cancel/              -     N
notifier_campaigns/import/*/download/            N     N

notifier_intake/apikey/                          N     N
notifier_intake/apikey/add/                      N     N
notifier_intake/apikey/new/                      N     N
notifier_intake/apikey/*/change/                 N     N
notifier_intake/apikey/*/history/                N     N
notifier_intake/apikey/*/delete/                 -     -
notifier_operations/webhookendpoint/             N     N
notifier_operations/webhookendpoint/add/         N     N
notifier_operations/webhookendpoint/secret/      N     N
notifier_operations/webhookendpoint/*/change/    N     N
notifier_operations/webhookendpoint/*/history/   N     N
notifier_operations/webhookendpoint/*/delete/    N     N
sandbox/                                         N     N
sandbox/after/*                                  N     N
sandbox/emails/*                                 N     N
sandbox/inbox                                    N     N
sandbox/inbox/token                              N     N
sandbox/inbox/play/*                             -     N

auth/user/                                       -     -
auth/user/add/                                   -     -
auth/user/*/change/                              -     -
auth/user/*/history/                             -     -
auth/user/*/delete/                              -     -
auth/user/*/password/                            -     -
auth/group/                                      -     -
auth/group/add/                                  -     -
auth/group/*/change/                             -     -
auth/group/*/history/                            -     -
auth/group/*/delete/                             -     -
"""
ROWS = {
    route.strip("."): {"GET": get, "POST": post}
    for route, get, post in (line.split() for line in TABLE.splitlines() if line)
}
# Django's own, which hold nothing: its redirects to a change page or a model's site, an app's list of the models that
# the viewer may open, and its 404. The login page has tests of its own.
EMPTY = re.compile(r"\w+/\w+/\*/|r/\*/\*/|\^\(\?P\*[\w|]+\)/\$|\(\?P\*\.\*\)\$|login/")


def routes(patterns, prefix=""):
    for pattern in patterns:
        if hasattr(pattern, "url_patterns"):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        elif (route := prefix + str(pattern.pattern)).startswith("admin/"):
            yield re.sub("<[^>]+>", "*", route.removeprefix("admin/"))


def test_the_table_has_a_row_for_every_address():
    assert {route for route in routes(get_resolver().url_patterns) if not EMPTY.fullmatch(route)} == ROWS.keys()


@pytest.fixture
def ids(pipeline, admin_user):
    """By the word before the star. The rows are real, so that no 404 can pass for a refusal."""
    person()
    notify("receipt", "u1", {"ref": 1}, channels=["email"])
    pipeline.settle()
    delivery = Delivery.objects.get()
    plan = parse(Plan, {"name": "Spring", "template_id": "offer", "audience": {"all": True}})
    rows = {
        "template": Template.objects.get(key="receipt"),
        "layout": Layout.objects.create(key="draft"),
        "category": Category.objects.create(key="news", name="News", kind="social"),
        "delivery": delivery,
        "notification": delivery.notification,
        "block": Block.objects.create(address_key="gone@example.com", reason="bounced"),
        "campaign": drafting.create(plan)[0],
        "import": Import.objects.create(filename="people.csv", size=1),
        "apikey": keys.store(keys.new_key(), "Shop"),
        "webhookendpoint": WebhookEndpoint.objects.create(url="http://127.0.0.1:1", events=[], enabled=False),
        "user": admin_user,
        "group": Group.objects.get(name="Editor"),
    }
    return {name: row.pk for name, row in rows.items()} | {"recipient": "u1", "after": 0, "emails": 1, "play": "none"}


def answer(client, method, url):
    """The response, with whatever the request changed undone."""
    cookies = {name: cookie.value for name, cookie in client.cookies.items()}
    with transaction.atomic():
        response = client.get(url) if method == "GET" else client.post(url, {"post": "yes"})
        if response.streaming:
            list(response)
        transaction.set_rollback(True)
    client.cookies.clear()
    client.cookies.load(cookies)
    return response


def test_each_group_reaches_what_the_table_says_and_no_more(ids, staff, monkeypatch):
    monkeypatch.setattr("notifier.urls.handler403", lambda *_, **__: HttpResponseForbidden())  # The page is slow.
    clients = {letter: staff(*groups) for letter, groups in GROUPS.items()}
    stranger, wrong = Client(), []
    for route, allowed in ROWS.items():
        url = "/admin/" + re.sub(r"(\w+)/\*", lambda found: f"{found[1]}/{ids[found[1]]}", route)
        for method, letters in allowed.items():
            sent_to = answer(stranger, method, url).get("Location", "")
            if not (sent_to.startswith("/admin/login/") or (route, sent_to) == ("logout/", "/admin/")):
                wrong.append(f"{method} {route}: a stranger was not sent to log in")
            for letter, client in clients.items():
                response = answer(client, method, url)
                assert not response.get("Location", "").startswith("/admin/login/"), (route, letter)
                if (response.status_code not in (403, 405)) != (letter in letters):
                    wrong.append(f"{method} {route}: {letter} got {response.status_code}")
    assert not wrong, "\n".join(wrong)


def test_what_is_gone_or_cannot_be_asked_for_gets_an_answer_and_a_way_back(ids, admin_client):
    gone = "00000000-0000-7000-8000-000000000000"
    for page in (
        "catalog/template/0",
        f"campaigns/campaign/{gone}",
        f"history/delivery/{gone}",
        "recipients/recipient/%00",
    ):
        missing = admin_client.get(f"/admin/notifier_{page}/change/")
        assert (missing.status_code, "There is no such" in missing.text, "Back to" in missing.text) == (404, True, True)
    assert admin_client.get("/admin/notifier_catalog/category/%00/change/").url == "/admin/"
    assert admin_client.get("/admin/notifier_catalog/template/?priority__exact=%00").status_code == 400


def test_every_activity_page_shows_its_zone(ids, admin_client, admin_user):
    for model in admin.site._registry:
        name = model._meta.model_name
        if f"{model._meta.app_label}/{name}/*/history/" in ROWS:
            LogEntry.objects.log_actions(admin_user.pk, model.objects.filter(pk=ids[name]), CHANGE, "Did it.")
            page = admin_client.get(f"/admin/{model._meta.app_label}/{name}/{ids[name]}/history/")
            assert re.search(r"UTC</time>.*Did it\.", page.text), name
            assert ">Later<" not in page.text


def test_an_engineer_s_sidebar_leads_to_every_page_for_developers(db, staff):
    links = {"/api/v1/docs", "/admin/notifier_operations/webhookendpoint/", "/admin/notifier_campaigns/import/"}
    for group, expected in (("Engineer", links), ("Editor", set())):
        assert links.intersection(re.findall('href="([^"]+)"', staff(group).get("/admin/").text)) == expected


def test_no_permission_lets_somebody_raise_their_own_rights(staff):
    client = staff("Support")
    client.user.user_permissions.set(Permission.objects.filter(content_type__app_label="auth"))
    me, group = client.user.pk, Group.objects.get(name="Support").pk
    for page in (f"user/{me}/change", f"user/{me}/password", "user/add", f"group/{group}/change", "group/add"):
        refusal = client.post(f"/admin/auth/{page}/", {"username": "me", "name": "Support", "is_superuser": "on"})
        assert (refusal.status_code, "A superuser can add you" in refusal.text) == (403, True)


def rights(name):
    permissions = Group.objects.get(name=name).permissions.values_list("content_type__app_label", "codename")
    return {".".join(permission) for permission in permissions}


def test_the_groups_are_there_after_migrating_and_every_permission_that_they_name_exists(db):
    assert {name: rights(name) for name in roles.ROLES} == roles.ROLES


def test_migrating_again_keeps_what_staff_changed_and_adds_only_what_is_new(db, monkeypatch):
    Group.objects.get(name="Editor").permissions.remove(Permission.objects.get(codename="publish_template"))
    Group.objects.filter(name="Editor").update(name="Writers")
    Group.objects.filter(name="Operator").delete()
    before = rights("Writers")
    monkeypatch.setitem(roles.ROLES, "Editor", roles.ROLES["Editor"] | {"notifier_delivery.view_pause"})
    roles.install()
    assert set(Group.objects.values_list("name", flat=True)) == {"Writers", "Support", "Engineer"}
    assert rights("Writers") == before | {"notifier_delivery.view_pause"}


def test_a_host_project_s_group_of_the_same_name_gains_nothing(db):
    Role.objects.all().delete()
    Group.objects.all().delete()
    Group.objects.create(name="Support")
    roles.install()
    assert (rights("Support"), rights("Notifier Support")) == (set(), roles.ROLES["Support"])
