import pytest
from django.contrib.auth.models import Permission
from django.urls import reverse
from lxml.html import document_fromstring

from apps.catalog.importing import import_catalog
from apps.catalog.models import Category

pytestmark = pytest.mark.usefixtures("starter")

SOCIAL = "/admin/notifier_catalog/category/social/change/"


def filled(response):
    (form,) = document_fromstring(response.text).xpath("//form[@id='category_form']")
    values = {}
    for name, value in form.form_values():
        values.setdefault(name, []).append(value)
    return values


@pytest.fixture
def submit(admin_client):
    def submit(address, changes, opened=None):
        return admin_client.post(address, {**filled(opened or admin_client.get(address)), **changes}, follow=True)

    return submit


def test_a_category_can_be_added_and_its_defaults_changed(submit):
    submit(reverse("admin:notifier_catalog_category_add"), {"key": "news", "name": "News", "kind": "social"})
    submit(SOCIAL.replace("social", "news"), {"on_by_default": ["sms"]})
    assert Category.objects.get(key="news").defaults == {"email": False, "sms": True, "push": False, "in_app": False}
    assert Category.objects.get(key="news").caps == {"email": 3, "sms": 2, "push": 5}


def test_staff_can_change_and_remove_caps(submit):
    assert "greater than or equal to 0" in submit(SOCIAL, {"push_cap": "-1"}).text
    assert "Email 3, Push 0" in submit(SOCIAL, {"push_cap": "0", "sms_cap": ""}).text
    assert Category.objects.get(key="social").caps == {"email": 3, "push": 0}


@pytest.mark.parametrize("first", ["admin", "catalog import"])
def test_the_second_to_save_is_told_what_changed_and_loses_nothing(submit, admin_client, first):
    opened = admin_client.get(SOCIAL)
    if first == "admin":
        submit(SOCIAL, {"email_cap": "9"})
    else:
        import_catalog("categories.social = { kind = 'social', caps = { email = 9 } }")
    refused = submit(SOCIAL, {"name": "Friends"}, opened)
    assert f"while you were editing it ({first}, " in refused.text
    assert "The Email cap is now 9." in refused.text
    assert Category.objects.get(key="social").name == "Social"
    submit(SOCIAL, {}, refused)
    social = Category.objects.get(key="social")
    assert (social.name, social.caps["email"]) == ("Friends", 9)


@pytest.mark.parametrize(
    "seen",
    [
        *("", "{", "[1]", '{"name": "x", "caps": {"fax": 1}}', r'"\ud800"'),
        pytest.param("9" * 5000, id="a long number"),
        pytest.param("[" * 100_000, id="deep nesting"),
    ],
)
def test_a_form_that_does_not_say_what_it_saw_overwrites_nothing(submit, seen):
    assert "out of date" in submit(SOCIAL, {"name": "Friends", "seen": seen}).text
    assert Category.objects.get(key="social").name == "Social"


def test_a_viewer_can_read_a_category_and_not_change_it(client, django_user_model):
    viewer = django_user_model.objects.create(username="viewer", is_staff=True)
    viewer.user_permissions.add(Permission.objects.get(codename="view_category"))
    client.force_login(viewer)
    assert "Email 3, SMS 2, Push 5" in client.get(SOCIAL).text
    assert client.post(SOCIAL, {"name": "Friends"}).status_code == 403
