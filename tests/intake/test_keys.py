import re

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from apps.intake import keys
from apps.intake.models import SCOPES, ApiKey
from tests.intake.callers import receipt, stored


def bearer(*scopes):
    key = keys.new_key()
    keys.store(key, "scoped", scopes)
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    ("method", "path", "body", "allowed"),
    [
        ("POST", "notifications", receipt(), {"send"}),
        ("POST", "notifications/batch", {"notifications": []}, {"send"}),
        ("GET", "notifications", None, {"history"}),
        ("GET", "notifications/x/status", None, {"send", "history"}),
        ("PUT", "users/u1", {}, {"users"}),
        ("GET", "users/u1/devices", None, {"users"}),
        ("GET", "users/u1/preferences", None, {"users"}),
    ],
)
def test_each_endpoint_needs_its_scope(api, method, path, body, allowed):
    assert {scope for scope in SCOPES if api(method, path, body, headers=bearer(scope)).status_code != 403} == allowed


def test_setting_a_recipient_with_a_send_needs_the_users_scope(api):
    body = receipt(recipient={"name": "Ana"})
    assert api("POST", "notifications", body, headers=bearer("send")).status_code == 403
    assert api("POST", "notifications/batch", {"notifications": [body]}, headers=bearer("send")).status_code == 403
    assert not stored()
    assert api("POST", "notifications", body, headers=bearer("send", "users")).status_code == 202


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer nope", "Bearer \xff\x00", "Basic YTpi"])
def test_without_a_known_key_the_answer_is_401(db, header):
    response = Client().get("/api/v1/notifications", headers={"Authorization": header})
    assert (response.status_code, response["WWW-Authenticate"], response.json()["status"]) == (401, "Bearer", 401)


def test_a_key_is_printed_alone_kept_hashed_and_dead_once_revoked(api, capsys):
    call_command("apikey", "create", "shop", "--scope", "history")
    printed = capsys.readouterr().out
    assert re.fullmatch(r"ntf_[\w-]{43}\n", printed)
    assert printed[4:-5] not in str(list(ApiKey.objects.values()))
    headers = {"Authorization": f"Bearer {printed.strip()}"}
    assert api("GET", "notifications", headers=headers).status_code == 200
    assert api("GET", "users/u1", headers=headers).status_code == 403

    call_command("apikey", "revoke", "shop")
    assert api("GET", "notifications", headers=headers).status_code == 401
    call_command("apikey", "list")
    assert [line.split("\t")[1] for line in capsys.readouterr().out.splitlines()] == [",".join(SCOPES), "revoked"]


@pytest.mark.parametrize("arguments", ["create a\x00", "create a --scope root", "revoke nobody"])
def test_a_bad_key_command_is_refused(db, arguments):
    with pytest.raises(CommandError):
        call_command("apikey", *arguments.split())
    assert not ApiKey.objects.exists()


def test_reloading_the_page_of_a_new_key_makes_no_other_and_does_not_show_it_again(staff):
    client = staff("Engineer")
    made = client.post("/admin/notifier_intake/apikey/add/", {"name": "Shop", "scopes": ["send"]})
    stored_meanwhile = str(client.session.items())
    [key] = re.findall(r"ntf_[\w-]{43}", client.get(made.url).text)
    assert key not in stored_meanwhile
    assert key not in client.get(made.url).text
    assert ApiKey.objects.get().digest == keys.digest(key)
