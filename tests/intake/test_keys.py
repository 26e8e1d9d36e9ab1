import re
import socket

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from apps.history.models import Notification
from apps.intake import keys
from apps.intake.models import SCOPES, ApiKey
from notifier.redis_link import Link, link
from tests.intake.callers import receipt, stored
from tests.pipeline import until


def bearer(*scopes, rate=None):
    key = keys.new_key()
    keys.store(key, "scoped", scopes, rate)
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    ("method", "path", "body", "allowed"),
    [
        ("POST", "notifications", receipt(), {"send"}),
        ("POST", "notifications/batch", {"notifications": []}, {"send"}),
        ("GET", "notifications", None, {"history"}),
        ("GET", "notifications/x/status", None, {"send", "history"}),
        ("PUT", "users/u1", {}, {"users"}),
        ("DELETE", "users/u1", None, {"users"}),
        ("GET", "users/u1/export", None, set()),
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


@pytest.mark.parametrize(
    "arguments",
    ["create a\x00", "create a --scope root", "create a --rate 0", "create a --rate 9999999999", "revoke nobody"],
)
def test_a_bad_key_command_is_refused(db, arguments):
    with pytest.raises(CommandError):
        call_command("apikey", *arguments.split())
    assert not ApiKey.objects.exists()


def test_reloading_the_page_of_a_new_key_makes_no_other_and_does_not_show_it_again(staff):
    client = staff("Engineer")
    made = client.post("/admin/notifier_intake/apikey/add/", {"name": "Shop", "scopes": ["send"], "rate": 5})
    stored_meanwhile = str(client.session.items())
    [key] = re.findall(r"ntf_[\w-]{43}", client.get(made.url).text)
    assert key not in stored_meanwhile
    assert key not in client.get(made.url).text
    assert (ApiKey.objects.get().digest, ApiKey.objects.get().rate) == (keys.digest(key), 5)
    assert "5 a second" in client.get("/admin/notifier_intake/apikey/").text


def test_a_key_past_its_rate_is_told_to_wait_and_no_other_is(api, redis_url, capsys):
    call_command("apikey", "create", "shop", "--rate", "2")
    limited, other = {"Authorization": f"Bearer {capsys.readouterr().out.strip()}"}, bearer(rate=2)
    answers = []

    def send():
        answers.append(api("POST", "notifications/batch", {"notifications": [receipt()] * 3}, headers=limited))
        return answers[-1].status_code

    assert [send(), send()] == [200, 200]
    until(lambda: send() == 429)
    refused = answers[-1]
    assert (refused["Retry-After"], refused["Content-Type"]) == ("1", "application/problem+json")
    assert "2 requests a second" in refused.json()["detail"]
    assert Notification.objects.count() == 3 * (len(answers) - 1)
    assert api("GET", "notifications", headers=other).status_code == 200
    until(lambda: send() == 200)


def test_only_a_key_with_a_rate_asks_redis_and_it_asks_once(api, redis_url, monkeypatch):
    link().ping()
    asked, execute = [], Link.execute_command
    monkeypatch.setattr(Link, "execute_command", lambda self, *words: asked.append(words[0]) or execute(self, *words))
    api("GET", "notifications")
    assert asked == []
    api("GET", "notifications", headers=bearer(rate=1))
    assert asked == ["EVAL"]


def test_without_redis_a_rate_holds_nobody_back(api, configure):
    headers = bearer(rate=1)
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        configure(redis_url=f"redis://127.0.0.1:{nobody.getsockname()[1]}")
        link.cache_clear()
        try:
            assert {api("POST", "notifications", receipt(), headers=headers).status_code for _ in range(5)} == {202}
        finally:
            link.cache_clear()


def test_a_busy_key_is_looked_up_once_a_period(api, monkeypatch):
    monkeypatch.setattr("apps.intake.keys.FRESH_FOR", 1e9)
    assert api("GET", "notifications").status_code == 200
    ApiKey.objects.all().delete()
    assert api("GET", "notifications").status_code == 200
    monkeypatch.setattr("apps.intake.keys.FRESH_FOR", 1e-9)
    assert api("GET", "notifications").status_code == 401
