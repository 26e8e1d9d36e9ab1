"""Reads support's pages."""

from django.contrib.auth.models import Permission, User
from django.test import Client
from django.urls import reverse
from lxml.html import document_fromstring

from apps.delivery import waiting
from apps.delivery.models import Waiting
from apps.history import writing
from apps.history.models import Notification
from apps.routing import planner, plans

SEARCH = "/admin/notifier_history/delivery/"
PEOPLE = "/admin/notifier_recipients/recipient/"
ROUTES = {("email", None), ("sms", None), ("push", "fcm"), ("in_app", None)}


def plan():
    """Plans what is waiting, in the test's own transaction."""
    ids = [
        str(id_)
        for id_ in Notification.objects.filter(pk__in=Waiting.objects.values("pk")).values_list("pk", flat=True)
    ]
    planner.queue(plans.load(ids), ROUTES, {})
    waiting.remove(ids)


def end(delivery, state, detail="", **fields):
    waiting.remove([str(delivery.pk)])
    writing.update([writing.Change(str(delivery.pk), *state, detail, **fields)])


def url(row, view="change"):
    return reverse(f"admin:notifier_history_delivery_{view}", args=[row.pk])


def words(response):
    assert response.status_code == 200
    [content] = document_fromstring(response.text).xpath("//*[@id='main']")
    return " ".join(content.text_content().split())


def listed(client, **query):
    return [(row.user_id, row.channel) for row in client.get(SEARCH, query).context["results"]]


def staff(*codenames):
    user = User.objects.create(username=f"support-{User.objects.count()}", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    client = Client()
    client.force_login(user)
    return client
