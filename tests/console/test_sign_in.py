"""Logging in with a password, and its limits."""

import socket

import pytest
from django.contrib.auth.models import User
from django.core.cache import caches
from django.core.cache.backends.locmem import LocMemCache
from django.test import Client, RequestFactory

from apps.console.signin import limits
from apps.recipients.hosted import throttle
from notifier.redis_link import key, link

PASSWORD = "a long enough password"


@pytest.fixture(autouse=True)
def accounts(db, redis_url, settings, monkeypatch):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    monkeypatch.setattr(limits, "BY_ACCOUNT", "2/9999d")
    monkeypatch.setattr(limits, "BY_ADDRESS", "4/9999d")
    for name in ("ana", "ben"):
        User.objects.create_user(name, password=PASSWORD, is_staff=True)
    yield
    caches["limits"].clear()
    for name in link().scan_iter(key("*:rl:*")):
        link().delete(name)
    link().connection_pool.disconnect()


def attempt(name, password=PASSWORD, client=None, via=""):
    form = {"username": name, "password": password}
    return (client or Client()).post("/admin/login/", form, headers={"X-Forwarded-For": via})


def test_guesses_at_one_account_are_counted_across_addresses_spellings_and_processes():
    assert attempt("ana", "wrong", via="198.51.100.1").status_code == 200
    LocMemCache.clear(caches["limits"])
    assert attempt(" ａna ", "wrong", via="198.51.100.2").status_code == 200
    refusal = attempt("ana", via="198.51.100.3")
    assert (refusal.status_code, "Too many attempts" in refusal.text) == (429, True)
    assert int(refusal["Retry-After"]) > 0
    assert "notifier_session" not in refusal.cookies
    assert attempt("ben", via="198.51.100.3").url == "/admin/"


def test_one_address_that_tries_many_accounts_is_stopped_and_others_behind_the_proxy_are_not():
    codes = [attempt(f"guess{n}", via=f"192.0.2.{n}, 198.51.100.1").status_code for n in range(5)]
    assert codes == [200, 200, 200, 200, 429]
    assert attempt("ana", via="198.51.100.1").status_code == 429
    assert attempt("ana", via="198.51.100.2").status_code == 302


def test_a_stranger_at_the_same_address_cannot_lock_out_a_browser_that_has_logged_in_before():
    known = Client()
    attempt("ana", client=known)
    known.post("/admin/logout/")
    assert [attempt("ana", "wrong").status_code for _ in range(5)] == [200, 429, 429, 429, 429]
    assert attempt("ben", client=known).status_code == 429, "it is known for one account only"
    assert attempt("ana", client=known).status_code == 302
    assert [attempt("ana", "wrong", client=known).status_code for _ in range(2)] == [200, 429]


def test_logins_work_and_are_limited_while_redis_is_down(configure, monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        link()
        configure(redis_url=f"redis://127.0.0.1:{refusing.getsockname()[1]}")
        dead = link.__wrapped__()
        monkeypatch.setattr(throttle.CacheClient, "get_client", lambda *_, **__: dead)
        monkeypatch.setattr(throttle.CacheClient, "get_client_with_index", lambda *_, **__: (dead, 0))
        assert [attempt("ana", "wrong").status_code for _ in range(3)] == [200, 200, 429]
        assert attempt("ben").status_code == 302
    assert dead.down


@pytest.mark.parametrize(
    ("peer", "forwarded", "address"),
    [
        ("8.8.8.8", "192.0.2.1", "8.8.8.8"),
        ("10.0.0.2", "made up, 192.0.2.1", "192.0.2.1"),
        ("::ffff:10.0.0.2", "nonsense", "10.0.0.2"),
        ("::1", "2001:db8::1234", "2001:db8::/64"),
    ],
)
def test_only_a_private_peer_is_believed_about_whom_it_forwards(peer, forwarded, address):
    assert limits.address(RequestFactory().get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)) == address


def test_odd_names_and_people_who_are_not_staff_are_refused_and_no_other_site_is_next():
    User.objects.create_user("customer", password=PASSWORD)
    assert [attempt(name).status_code for name in ("customer", "a\x00", "")] == [200, 200, 200]
    form = {"username": "ana", "password": PASSWORD}
    assert Client().post("/admin/login/?next=https://example.net/", form).url == "/admin/"
