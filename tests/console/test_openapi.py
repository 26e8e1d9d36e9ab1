"""The OpenAPI document, held to the URL conf and, by schemathesis, to the running API.

For a longer search: FUZZ_EXAMPLES=200 scripts/test tests/console/test_openapi.py --timeout 0
"""

import copy
import json
import os
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest
import schemathesis
from django.core import signals
from django.db import close_old_connections
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve
from hypothesis import HealthCheck, Phase, settings
from schemathesis.checks import not_a_server_error
from schemathesis.pytest.lazy import get_all_tests
from schemathesis.specs.openapi import checks
from twilio.request_validator import RequestValidator

import notifier
from apps.catalog.importing import import_catalog
from apps.console.openapi.document import document
from apps.console.openapi.operations import GROUPS, PATH_EXAMPLES
from apps.inbox.models import Item
from apps.intake import keys
from apps.intake.models import SCOPES
from apps.recipients import tokens
from notifier.api import ApiView, unknown_path
from notifier.conf import conf
from tests.intake.callers import refused
from tests.pipeline import until

USER = PATH_EXAMPLES["user_id"]
OPERATIONS = [operation for group in GROUPS.values() for operation in group]
CONFORMANCE = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


def definition(operation):
    method, path = operation.request.split()
    return document()["paths"][path][method.lower()]


def erases(operation):
    """It goes last, because the others need the person."""
    return operation.id == "erase_recipient"


def closed(published):
    """The document leaves room for new fields in answers. The tests allow only those that it names."""
    strict = copy.deepcopy(published)
    for shape in strict["components"]["schemas"].values():
        if "properties" in shape:
            shape.setdefault("additionalProperties", False)
    return strict


def bearer(credential):
    return {"Authorization": f"Bearer {credential}"}


def key_with(*scopes):
    keys.store(key := keys.new_key(), "tests", scopes)
    return bearer(key)


class World:
    """A person who has had a notification on each channel, and a draft campaign."""

    def __init__(self, pipeline):
        import_catalog((Path(__file__).parents[2] / "templates/starter.toml").read_text())
        notifier.set_recipient(USER, name="Ana", email="ana@example.com")
        notifier.register_device(USER, "fcm", "a-device")
        notifier.set_preferences(USER, hourly_caps={"sms": 1}, quiet_hours={"start": "03:00", "end": "03:01"})
        sent = notifier.notify("order_shipped", USER, {"order_id": "1"})
        pipeline.settle()
        self.key, self.token = key_with(), bearer(tokens.issue(USER, 3600)["token"])
        plan = {"name": "Draft", "template_id": "promotion", "audience": {"all": True}}
        campaign = Client(headers=self.key).post("/api/v1/campaigns", plan, "application/json").json()
        self.ids = PATH_EXAMPLES | {"notification_id": sent.id, "campaign_id": campaign["id"]}
        self.item = str(Item.objects.get().pk)

    def bearers(self, operation):
        kinds = {kind for alternative in definition(operation)["security"] for kind in alternative}
        return [headers for kind, headers in (("apiKey", self.key), ("userToken", self.token)) if kind in kinds] or [{}]

    def path_ids(self, operation):
        return {name: self.ids[name] for name in re.findall(r"{(\w+)}", operation.request)}

    def examples(self, operation):
        """With the id of a real inbox item in place of the made-up one."""
        text = json.dumps([*operation.examples.values()])
        return json.loads(text.replace(PATH_EXAMPLES["notification_id"], self.item))


@pytest.fixture
def world(pipeline):
    return World(pipeline)


@pytest.fixture
def described(client):
    """The document as it is served, with the application behind it."""
    from notifier.wsgi import application

    config = schemathesis.Config.from_dict(
        {
            "checks": {"negative_data_rejection": {"expected-statuses": [403, 404, 405, 413, 422]}},
            "analysis": {"constants": {"enabled": False}},
            "generation": {"with-security-parameters": False},
            "phases": {"examples": {"enabled": False}, "coverage": {"unexpected-methods": []}},
        }
    )
    schema = schemathesis.openapi.from_dict(closed(client.get("/api/v1/schema").json()), config=config)
    schema.app = application
    signals.request_started.disconnect(close_old_connections)
    signals.request_finished.disconnect(close_old_connections)
    yield schema
    signals.request_started.connect(close_old_connections)
    signals.request_finished.connect(close_old_connections)


def call(described, operation, ids, headers, body=None, **options):
    """One request, whose answer must be as the document says."""
    method, path = operation.request.split()
    content = {} if body is None else {"body": body, "media_type": "application/json"}
    case = described[path][method].Case(path_parameters=ids, **content)
    response = case.call(headers=headers, **options)
    case.validate_response(response, checks=CONFORMANCE)
    return response


def routes(patterns, prefix=""):
    for entry in patterns:
        route = prefix + str(entry.pattern).removeprefix("^")
        yield from routes(entry.url_patterns, route) if isinstance(entry, URLResolver) else [(route, entry.callback)]


def test_the_document_has_exactly_the_routes_and_methods_of_the_api():
    served = set()
    for route, callback in routes(get_resolver().url_patterns):
        view = getattr(callback, "view_class", object)
        if issubclass(view, ApiView):
            served |= {(method, route) for method in view().allowed_methods if method not in ("HEAD", "OPTIONS")}
        elif route.startswith(("api/", "healthz", "readyz")) and callback is not unknown_path:
            served.add(("GET", route))
    documented = {("GET", "api/v1/schema"), ("GET", "api/v1/docs")}
    for operation in OPERATIONS:
        method, path = operation.request.split()
        match = resolve(path.format(**PATH_EXAMPLES))
        documented.add((method, match.route.removeprefix("^")))
        assert operation.view in (None, getattr(match.func, "view_class", None))
    assert documented == served


def test_the_document_is_valid_openapi_and_needs_no_key_or_database(client, described):
    described.validate()
    published = client.get("/api/v1/schema").json()
    assert (published["openapi"], published["servers"]) == ("3.1.0", [{"url": "/"}])
    assert len({operation.id for operation in OPERATIONS}) == len(OPERATIONS)
    assert client.get("/api/v1/schema", SCRIPT_NAME="/notifier").json()["servers"] == [{"url": "/notifier"}]


def test_every_operation_succeeds_with_its_examples_and_takes_just_the_bearers_it_names(world, described, sandbox):
    narrow = {scope: key_with(scope) for scope in SCOPES}
    for operation in sorted(OPERATIONS, key=erases):
        ids, options, bearers = world.path_ids(operation), {}, world.bearers(operation)
        if "provider" in ids:
            form = {"From": "+12025550143", "Body": "help", "MessageSid": "SM1"}
            url = conf().public_url + operation.request.split()[1].format(**ids)
            signature = RequestValidator(sandbox.tables["twilio"]["auth_token"]).compute_signature(url, form)
            bearers, options = [{"X-Twilio-Signature": signature}], {"data": urlencode(form)}
        examples = world.examples(operation) or [None]
        for headers in bearers:
            for body in examples:
                response = call(described, operation, ids, headers, body, **options)
                assert response.status_code == operation.status, (operation.request, response.text)

        if security := definition(operation)["security"]:
            assert call(described, operation, ids, {}, examples[0]).status_code == 401
            offered = [({"userToken": []}, world.token), *(({"apiKey": [s]}, key) for s, key in narrow.items())]
            for requirement, headers in offered:
                forbidden = call(described, operation, ids, headers, examples[0]).status_code == 403
                assert forbidden == (requirement not in security), (operation.request, requirement)


def test_replays_conflicts_and_limits_are_answered_as_documented(world, described):
    idempotent = [operation for operation in OPERATIONS if operation.idempotent]
    for operation in idempotent:
        ids, body = world.path_ids(operation), world.examples(operation)[0] | {"event_id": "once"}
        other = body | {"template_params": {"order_id": "other", "liker": "other"}}
        huge = body | {"event_id": None, "template_params": dict.fromkeys(("order_id", "liker", "coupon"), "x" * 2**19)}
        answers = [call(described, operation, ids, world.key, one) for one in (body, body, other, huge)]
        assert [answer.status_code for answer in answers] == [operation.status, operation.status, 409, 413]
        assert [answer.headers.get("idempotent-replayed") for answer in answers[:2]] == [None, ["true"]]
    assert len(idempotent) == 3

    keys.store(slow := keys.new_key(), "slow", rate=1)
    until(lambda: call(described, idempotent[0], {}, bearer(slow), {}).status_code == 429)


def mend(case, response, world, operation):
    """Takes out of a refused case what it was refused for, so that the rest of it gets further."""
    if response.status_code in (403, 404) and case.path_parameters:
        case.path_parameters = world.path_ids(operation)
    elif response.status_code == 422 and isinstance(case.body, dict) and operation.examples:
        example = world.examples(operation)[0]
        faults = {error["field"].partition(".")[0] for error in response.json()["errors"]}
        if faults & {"template_id", "template_params"}:
            faults |= {"template_id", "template_params"}
        kept = {name: value for name, value in case.body.items() if name not in faults}
        case.body = kept | {name: value for name, value in example.items() if name in faults}


def test_generated_requests_get_documented_answers_and_invalid_ones_are_refused(world, described, subtests):
    operations, tried, succeeded = {operation.request: operation for operation in OPERATIONS}, set(), set()

    def try_out(case):
        operation = operations[case.operation.label]
        # The second bearer gets the case as mended, so they take turns to be first.
        for headers in world.bearers(operation)[:: (-1) ** len(tried)]:
            # Mending that changes nothing, or leads to an earlier request, ends this.
            while (request := repr((operation.id, headers, case))) not in tried:
                tried.add(request)
                response = case.call(headers=headers)
                refused_within = operation.id == "notify_many" and '"errors"' in response.text
                rejection = [] if refused_within else [checks.negative_data_rejection]
                case.validate_response(response, checks=[*CONFORMANCE, *rejection])
                if response.status_code == operation.status:
                    succeeded.add(operation.id)
                mend(case, response, world, operation)

    search = settings(
        max_examples=int(os.environ.get("FUZZ_EXAMPLES", 5)),
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    # What `from_fixture` runs. That decorator itself needs an attribute which pytest 9.2 no longer has.
    tests = (one.ok() for one in get_all_tests(schema=described, test_func=try_out, settings=search, given_kwargs=None))
    for target, run in sorted(tests, key=lambda test: erases(operations[test[0].label])):
        with subtests.test(msg=target.label):
            run()
    unreached = {operation.id for operation in OPERATIONS} - succeeded
    assert unreached <= {"take_receipts", "take_reply"}, "Only what needs a vendor's signature may always be refused."


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"rate": "5"}, "rate"),
        ({"rate": True}, "rate"),
        ({"template_id": None, "variants": [{"template_id": "offer", "weight": True}]}, "variants.0.weight"),
        ({"audience": {"area": {"lat": 1, "lng": 1, "radius_km": 1, "radius": None}}}, "audience.area.radius"),
        (
            {"audience": {"area": {"type": "Polygon", "coordinates": [[[0, 0], [True, 0], [1, 1], [0, 0]]]}}},
            "audience.area",
        ),
    ],
)
def test_a_plan_is_not_coerced_into_what_the_document_forbids(api, change, field):
    plan = {"name": "n", "template_id": "offer", "audience": {"all": True}}
    assert refused(api("POST", "campaigns", plan | change)) == field


def test_the_docs_page_shows_the_api_and_can_call_it(api, live_server, page):
    complaints = []
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.goto(f"{live_server.url}/api/v1/docs")
    page.get_by_text("Read the Prometheus metrics").wait_for()
    assert page.locator(".opblock").count() == len(OPERATIONS)

    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").first.fill(key_with()["Authorization"].removeprefix("Bearer "))
    page.get_by_role("button", name="Apply credentials").first.click()
    page.get_by_role("button", name="Close").first.click()
    page.get_by_text("Create or change a person").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response(f"**/users/{USER}") as answer:
        page.get_by_role("button", name="Execute").click()
    assert (answer.value.status, answer.value.json()["email"]) == (200, "ana@example.com")
    assert complaints == []
