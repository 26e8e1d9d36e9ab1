"""What a user token opens, and from which pages."""

import json
import re

import pytest
from django.apps import apps
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

import notifier
from apps.history.models import Delivery
from apps.inbox.marking import MARKS
from apps.intake import keys
from notifier import notify
from notifier.api import ApiView
from tests.inbox.clients import Reader, arrive, token
from tests.pipeline import person

SHOP = "https://shop.example.com"
PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>|\(\?P<(\w+)>[^)]*\)")


def routes(patterns, prefix="/"):
    for pattern in patterns:
        route = prefix + str(pattern.pattern).removeprefix("^").removesuffix("$")
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, route)
        else:
            yield route, getattr(pattern.callback, "view_class", None)


def everything_stored():
    models = (model for model in apps.get_models() if model._meta.app_label.startswith("notifier_"))
    return {model.__name__: list(model._base_manager.order_by("pk").values()) for model in models}


def test_one_persons_token_reads_and_changes_nothing_of_anothers_on_any_endpoint(pipeline):
    person(1)
    address = person(2, name="Private")["push"]
    notifier.set_preferences("u2", muted_templates=["offer"])
    accepted = notify("receipt", "u2", {"ref": "Private"}, channels=["push"])
    pipeline.settle()
    delivery = str(Delivery.objects.get().id)
    arrive(user_id="u2", body="Private", ids=[delivery])
    arrive()
    client = Client(headers={"Authorization": f"Bearer {token('u1')}"})
    bodies = [
        {"ids": [delivery]},
        {"up_to": delivery},
        {"delivery_id": delivery, "event": "opened"},
        {"notification_id": str(accepted.id)},
        {"user_id": "u2", "template_id": "offer"},
        {"user_id": "u2", "opted_out": True},
    ]
    before, tried, opened = everything_stored(), set(), set()

    for route, view in routes(get_resolver().url_patterns):
        path = PARAMETER.sub(lambda found: "u2" if "user_id" in found.groups() else str(accepted.id), route)
        if not (view and issubclass(view, ApiView)):
            answers = [client.get(path, {"user_id": "u2"})]
        else:
            assert resolve(path).func.view_class is view, f"This test cannot make a path for {route}."
            tried.add(view)
            answers = [client.get(path), client.get(path, {"user_id": "u2"})]
            for method in {"post", "put", "patch", "delete"} & set(dir(view)):
                answers += (client.generic(method.upper(), path, json.dumps(body)) for body in bodies)
            opened |= {route for answer in answers if answer.status_code < 300 and view().get_authenticators()}
        for answer in answers:
            shown = answer.getvalue().decode(errors="replace")
            assert not [own for own in ("Private", address, "u2@example.com", delivery) if own in shown], route

    assert len(tried) > 10
    assert opened == {"/api/v1/inbox", *(f"/api/v1/inbox/{name}" for name in ("preferences", *MARKS))}
    assert everything_stored() == before
    assert Reader("u2").get()["unread"] == 1


@pytest.fixture
def call(catalog, configure):
    configure(allowed_origins=SHOP, public_url="https://Notify.example.com:443/under")
    person()

    def request(method, path, origin=None, bearer=None, **headers):
        headers |= {"Origin": origin, "Authorization": bearer and f"Bearer {bearer}"}
        return Client().generic(
            method, f"/api/v1/{path}", headers={name: value for name, value in headers.items() if value}
        )

    return request


def cors(response):
    return response.status_code, response.get("Access-Control-Allow-Origin")


def test_only_allowed_pages_may_use_a_token(call):
    for path in ("inbox", "inbox/preferences", "users/u1/preferences", "users/u1/devices"):
        for origin, answer in {
            None: (200, None),
            SHOP: (200, SHOP),
            "https://notify.example.com": (200, "https://notify.example.com"),
            "http://shop.example.com": (403, None),
            SHOP + ".example.net": (403, None),
            "null": (403, None),
        }.items():
            response = call("GET", path, origin, token())
            assert (cors(response), response["Vary"], response["Cache-Control"]) == (answer, "Origin", "no-store")


def test_an_allowed_page_can_read_its_errors(call):
    assert cors(call("GET", "inbox", SHOP, token(seconds=-1))) == cors(call("GET", "inbox", SHOP)) == (401, SHOP)
    assert cors(call("POST", "inbox/read", SHOP, token())) == (422, SHOP)
    assert cors(call("GET", "users/u2/devices", SHOP, token())) == (403, SHOP)


def test_a_preflight_is_answered_only_for_allowed_pages_and_where_a_token_may_go(call):
    asking = {"Access-Control-Request-Method": "PUT"}
    response = call("OPTIONS", "users/u1/preferences", SHOP, **asking)
    assert cors(response) == (204, SHOP)
    assert "PUT" in response["Access-Control-Allow-Methods"]
    assert response["Access-Control-Allow-Headers"] == "Authorization, Content-Type"
    assert cors(call("OPTIONS", "inbox", "https://other.example.com", **asking)) == (403, None)
    assert cors(call("OPTIONS", "notifications", SHOP, **asking)) == (401, None)


def test_an_api_key_gets_no_cors_and_no_inbox(call):
    keys.store(key := keys.new_key(), "shop")
    assert cors(call("GET", "users/u1/preferences", SHOP, key)) == (200, None)
    assert cors(call("GET", "inbox", SHOP, key)) == (403, None)
