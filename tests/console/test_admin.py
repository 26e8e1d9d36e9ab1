import subprocess
import sys

import pytest
from django.contrib.auth.models import Group, Permission
from lxml.html import document_fromstring

from apps.intake import keys
from notifier.conf import conf


def sidebar(client):
    links = document_fromstring(client.get("/admin/").text).xpath("//*[@id='nav-sidebar-apps']//a")
    return {link.xpath("span")[-1].text: link.get("href") for link in links}


@pytest.mark.parametrize(
    ("groups", "titles"),
    [
        ((), "Dashboard"),
        (["Editor"], "Dashboard, Campaigns, Templates, Layouts, Categories"),
        (["Support"], "Dashboard, Deliveries, Recipients, Replies, Campaigns, Templates"),
        (["Operator"], "Dashboard, Deliveries, Dead letters, Campaigns"),
        (
            ["Engineer"],
            "Dashboard, Deliveries, Campaigns, Imports, Templates, Layouts, Categories, "
            "API keys, Webhooks, API reference",
        ),
    ],
)
def test_the_sidebar_shows_what_a_person_may_open(staff, monkeypatch, groups, titles):
    monkeypatch.setattr(conf(), "sandbox_url", "")
    client = staff(*groups)
    links = sidebar(client)
    assert ", ".join(links) == titles
    assert {client.get(link).status_code for link in links.values()} == {200}


def test_the_sidebar_links_engineers_to_the_sandbox_when_there_is_one(staff, sandbox, monkeypatch):
    monkeypatch.setattr(conf(), "sandbox_url", sandbox.url)
    assert sidebar(staff("Engineer"))["Sandbox"] == "/admin/sandbox/"
    assert "Sandbox" not in sidebar(staff("Support"))


HOST = """
import django
from django.conf import settings
from notifier import settings as ours

chosen = {name: value for name, value in vars(ours).items() if name.isupper() and name != "UNFOLD"}
chosen |= {"ROOT_URLCONF": "host.urls", "AUTH_USER_MODEL": "host.Member"}
chosen["INSTALLED_APPS"] = ["host", *ours.INSTALLED_APPS]
chosen["TEMPLATES"][0]["DIRS"] = []
settings.configure(**chosen)
django.setup()

from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin
from django.contrib.auth.models import Group
from django.test import RequestFactory
from django.urls import resolve, reverse
from host.models import Member

assert type(admin.site.get_model_admin(Group)) is GroupAdmin
for name in ("index", "notifier_console_dashboard_changelist", "notifier_delivery_deadletter_changelist"):
    request = RequestFactory().get(reverse(f"admin:{name}"))
    request.user = Member(pk=1, email="a@example.com", is_superuser=True)
    page = resolve(request.path).func(request).render().text
    print(request.path, "by lane" in page, "/office/notifier_console/dashboard/" in page)
"""
MEMBER = """
from django.contrib.auth.models import AbstractBaseUser, PermissionsMixin
from django.db import models

class Member(AbstractBaseUser, PermissionsMixin):
    email = models.EmailField(unique=True)
    USERNAME_FIELD, is_staff = "email", True
"""


def test_a_host_project_keeps_its_home_page_and_users_and_gains_the_dashboard(db, tmp_path):
    (tmp_path / "host").mkdir()
    (tmp_path / "host/models.py").write_text(MEMBER)
    (tmp_path / "host/urls.py").write_text(
        "from django.contrib import admin\nfrom django.urls import path\n"
        "urlpatterns = [path('office/', admin.site.urls)]"
    )
    script = f"import sys; sys.path.append({str(tmp_path)!r})\n{HOST}"
    # The test database has no table of members for the home page's list of recent actions to join.
    (tmp_path / "host/templates/unfold/helpers").mkdir(parents=True)
    (tmp_path / "host/templates/unfold/helpers/history.html").touch()
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "/office/ False True",
        "/office/notifier_console/dashboard/ True True",
        "/office/notifier_delivery/deadletter/ False True",
    ], done.stderr


def test_a_viewer_reads_the_scopes_of_a_key_in_words(client, django_user_model):
    key = keys.store(keys.new_key(), "Shop", ["send", "users"])
    viewer = django_user_model.objects.create(username="viewer", is_staff=True)
    viewer.user_permissions.add(Permission.objects.get(codename="view_apikey"))
    client.force_login(viewer)
    assert "send, users" in client.get(f"/admin/notifier_intake/apikey/{key.pk}/change/").text


def test_staff_can_be_added_and_given_a_new_password(admin_client, django_user_model):
    def twice(password):
        return {"password1": password, "password2": password, "usable_password": "true"}

    group = Group.objects.get(name="Support")
    assert admin_client.get("/admin/auth/user/add/").status_code == 200
    admin_client.post(
        "/admin/auth/user/add/",
        {"username": "support", "is_staff": "on", "groups": group.pk, **twice("the first long one")},
    )
    user = django_user_model.objects.get(username="support", is_staff=True, groups=group)
    assert "../password/" in admin_client.get(f"/admin/auth/user/{user.pk}/change/").text
    admin_client.post(f"/admin/auth/user/{user.pk}/password/", twice("the second long one"))
    user.refresh_from_db()
    assert user.check_password("the second long one")


def test_a_new_category_is_marketing_unless_somebody_says_otherwise(admin_client):
    assert '<option value="marketing" selected>' in admin_client.get("/admin/notifier_catalog/category/add/").text
