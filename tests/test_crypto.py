"""Changing the secret key."""

import runpy
import sys
from io import StringIO

import pytest
from cryptography.fernet import InvalidToken
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import transaction

import notifier
from apps.delivery.models import Waiting
from apps.operations import resealing
from apps.operations.webhooks import signing
from apps.operations.webhooks.models import WebhookEndpoint
from apps.recipients import tokens
from notifier import crypto
from notifier.conf import conf
from tests.intake.callers import at_once
from tests.pipeline import person

FIRST, SECOND, THIRD = (f"{word}-secret-key-" * 4 for word in ("first", "second", "third"))


@pytest.fixture
def keys(configure, settings):
    """Sets the key and the old keys, as a restart would."""

    def use(key, *old):
        configure(secret_key=key, old_secret_keys=", ".join(old))
        loaded = runpy.run_path(sys.modules["notifier.settings"].__file__)
        settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = loaded["SECRET_KEY"], loaded["SECRET_KEY_FALLBACKS"]

    use(FIRST)
    return use


def reseal():
    call_command("reseal", stdout=(output := StringIO()))
    return output.getvalue()


def test_old_keys_open_what_they_sealed_and_seal_nothing_new(keys):
    sealed = crypto.seal(b"then")
    keys(THIRD, SECOND, FIRST)
    assert crypto.unseal(sealed) == b"then"
    fresh = crypto.seal(b"now")
    keys(THIRD)
    assert crypto.unseal(fresh) == b"now"
    with pytest.raises(InvalidToken):
        crypto.unseal(sealed)


def test_a_waiting_code_is_sent_and_its_replay_is_recognised(keys, pipeline, sandbox):
    person(1)
    first = notifier.notify("code", "u1", {"code": "482913"}, event_id="login")
    keys(SECOND, FIRST)
    again = notifier.notify("code", "u1", {"code": "482913"}, event_id="login")
    assert (again.id, again.replayed) == (first.id, True)
    with pytest.raises(notifier.Conflict):
        notifier.notify("code", "u1", {"code": "000000"}, event_id="login")
    pipeline.settle()
    [sent] = sandbox.received()
    assert "482913" in sent.text + sent.body


def test_tokens_and_sessions_last_as_long_as_their_key_is_listed(keys, staff):
    token, active, absent = tokens.issue("u1", 60)["token"], staff(), staff()
    keys(SECOND, FIRST)
    assert tokens.read(token).user_id == "u1"
    assert active.get("/admin/").status_code == 200
    keys(SECOND)
    assert tokens.read(token) is None
    assert (active.get("/admin/").status_code, absent.get("/admin/").status_code) == (200, 302)


def test_after_resealing_the_old_key_can_go(keys, pipeline, sandbox, monkeypatch):
    monkeypatch.setattr(resealing, "CHUNK", 2)
    person(1)
    for code in ("111111", "222222", "333333"):
        notifier.notify("code", "u1", {"code": code})
    hook = WebhookEndpoint.objects.create(name="Shop", events=[], enabled=False, secret=signing.new_secret())
    secret = signing.reveal(hook.secret)
    keys(SECOND, FIRST)
    assert reseal() == "Secret params: 3 resealed, 0 unreadable.\nWebhook secrets: 1 resealed, 0 unreadable.\n"
    assert "Secret params: 0 resealed" in reseal()
    keys(SECOND)
    assert signing.reveal(WebhookEndpoint.objects.get().secret) == secret
    pipeline.settle()
    assert sorted((sent.text + sent.body)[-6:] for sent in sandbox.received()) == ["111111", "222222", "333333"]


def test_resealing_fails_over_a_lost_key_and_changes_nothing_under_it(keys, catalog):
    notifier.notify("code", "u1", {"code": "482913"})
    sealed = Waiting.objects.get().secrets
    keys(THIRD, SECOND)
    with pytest.raises(notifier.NotifierError, match="not in NOTIFIER_OLD_SECRET_KEYS"):
        reseal()
    assert Waiting.objects.get().secrets == sealed


def test_resealing_waits_for_no_worker_and_says_what_it_had_to_leave(keys, transactional_db, catalog, monkeypatch):
    monkeypatch.setattr(resealing, "PASSES", 1)
    notifier.notify("code", "u1", {"code": "482913"})
    keys(SECOND, FIRST)

    def refused(_):
        with pytest.raises(notifier.NotifierError, match="in use") as caught:
            reseal()
        return caught.value

    with transaction.atomic():
        Waiting.objects.select_for_update().get()
        assert all(at_once(refused, 1))
    assert "Secret params: 1 resealed" in reseal()


def test_a_weak_old_key_stops_start_up(keys):
    keys(SECOND, "hunter2")
    with pytest.raises(ImproperlyConfigured, match="NOTIFIER_OLD_SECRET_KEYS"):
        conf().require("secret_key")
