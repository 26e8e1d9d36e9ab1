from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.catalog import drafts, translations
from apps.catalog.merging import differences, merged
from apps.catalog.models import Template

trees = st.dictionaries(st.sampled_from("ab"), st.dictionaries(st.sampled_from("xyz"), st.sampled_from("123")))


def leaves(tree):
    return {found.path: found.new for found in differences({}, tree)}


@given(trees, trees, trees)
def test_a_merge_keeps_all_that_i_wrote_and_what_they_changed_elsewhere(base, mine, theirs):
    both = leaves(merged(base, mine, theirs))
    own = {found.path: found.new for found in differences(base, mine)}
    assert all(both.get(path) == value for path, value in own.items())
    for path, _, value in differences(base, theirs):
        if path not in own and path[0] in mine and path[0] in theirs:
            assert both.get(path) == value


@pytest.fixture
def template():
    template = Template()
    content = {"en": {"sms": {"body": "Hi"}, "push": {"body": "Hi"}}, "pt": {"sms": {"body": "Olá"}}}
    drafts.set_content(template, content, by="a")
    return template


def edit(template, confirmed=(), **bodies):
    content = deepcopy(template.content)
    for locale, body in bodies.items():
        content.setdefault(locale, {})["sms"] = {"body": body}
    drafts.set_content(template, content, by="a", confirmed=confirmed)
    return {name[:-4]: mark for name, mark in translations.marks(template).items() if name.endswith("/sms")}


def test_a_translation_is_outdated_until_it_is_edited_or_confirmed_or_the_original_returns(template):
    assert edit(template, en="Hello") == edit(template) == {"pt": "outdated"}
    assert edit(template, en="Hi") == {}
    assert edit(template, en="Bye", pt="Adeus") == {}
    assert edit(template, en="Bye!") == {"pt": "outdated"}
    assert edit(template, confirmed=["pt/sms"]) == {}


def test_a_copy_of_the_default_text_is_untranslated_unless_the_language_is_the_same(template):
    assert edit(template, **{"de": "Hi", "en-GB": "Hi"}) == {"de": "untranslated"}


def test_a_message_is_missing_only_if_its_readers_would_get_another_language(template):
    missing = translations.marks(template, ["fr", "pt-BR", "en-GB"])
    assert missing == dict.fromkeys(["fr/sms", "fr/push", "pt/push", "pt-BR/push"], "missing")
