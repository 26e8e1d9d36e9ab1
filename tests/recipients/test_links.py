import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import notifier
from apps.recipients import links
from notifier import crypto

pytestmark = pytest.mark.django_db
ids = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), min_size=1, max_size=60)


def token(url):
    return url.rpartition("/")[2]


@given(ids)
def test_a_link_names_its_person_in_plain_ascii(user_id):
    unsubscribe, page = links.unsubscribe_url(user_id, "news", "email"), links.preferences_url(user_id)
    assert re.fullmatch(r"http://127.0.0.1:8000/unsubscribe/[\w-]+[0-9a-f]", unsubscribe, re.ASCII)
    assert links.subscription_of(token(unsubscribe)) == (user_id, "news", "email", "")
    assert links.person_of(token(page)) == user_id
    assert links.person_of(token(unsubscribe)) is links.subscription_of(token(page)) is None


@pytest.mark.parametrize("user_id", ["x" * 255, "é" * 128, "\\101\\" + "🦊" * 250])
def test_the_longest_ids_fit_a_mail_header(user_id):
    for known in (user_id, user_id[:-1] + "ü"):
        notifier.set_recipient(known)
    url = links.unsubscribe_url(user_id, "c" * 100, "email")
    assert len(url) < 600
    assert links.subscription_of(token(url)).user_id == user_id


def test_a_link_that_was_changed_or_cut_short_is_refused():
    good = token(links.preferences_url("u1"))
    other = token(links.preferences_url("u2"))
    for bad in ("", "é" * 40, other[:-32] + good[-32:], *(good[:end] for end in range(len(good)))):
        assert links.person_of(bad) is None


def test_links_cost_no_query_and_outlive_the_secret_key(configure, settings, django_assert_num_queries):
    url = links.preferences_url("u1")
    with django_assert_num_queries(0):
        links.preferences_url("u2")
    configure(secret_key="another-key-" * 5)
    settings.SECRET_KEY = "another-key-" * 5
    links._signer.cache_clear()
    crypto._key.cache_clear()
    assert links.person_of(token(url)) == "u1"
