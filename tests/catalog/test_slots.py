"""Values stay text wherever they land in an email."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml.html import document_fromstring

from apps.catalog.language.run import marker
from apps.catalog.rendering import RenderError

MJML = "<mjml><mj-body><mj-section><mj-column>{}</mj-column></mj-section></mj-body></mjml>"
AWKWARD = st.lists(
    st.sampled_from([*"<>\"'&*_[]()\\`=/ é", "</p>", "<b>", "&amp;", "-->", "{{ 7*7 }}", marker(0), marker(10**7)]),
    max_size=10,
).map(lambda parts: "a" + "".join(parts) + "z")


def page(email):
    return document_fromstring(str(email.html))


def test_markdown_in_a_value_stays_text_and_an_unsafe_link_is_left_out(rendered):
    name = "[x](https://example.net) **b** {{ 7*7 }}"
    email = rendered("email", {"body": "{{ name }} [Open]({{ url }})"}, name=name, url="javascript:x")
    assert page(email).find(".//p").text_content() == str(email.text) == f"{name} Open"
    assert not page(email).xpath("//*[@href] | //strong")


@pytest.mark.parametrize(
    "fields",
    [
        {"body": "*{{ x }}*"},
        {"body": "{% set b %}*{{ x }}*{% endset %}{{ b }}"},
        {"body": "{% macro m(v) %} *{{ v | safe }}* {% endmacro %}{{ m(x) | trim }}"},
        {"html": "{% set b %}{{ x }}{% endset %}<em>{{ b ~ '' }}</em>"},
        {"html": "{% set b | replace('q', 'q') %}{{ x }}{% endset %}<em>{{ b | e }}</em>"},
        {"html": "{% macro m(v) %}<em>{{ v }}</em>{% endmacro %}{% set b %}{{ x }}{% endset %}{{ m(b) }}"},
        {"mjml": MJML.format("<mj-text><em>{{ x }}</em></mj-text>")},
    ],
)
@given(x=AWKWARD)
def test_element_text_reads_back_as_the_value(rendered, fields, x):
    email = rendered("email", fields, x=x)
    assert [(em.text, len(em)) for em in page(email).iter("em")] == [(x, 0)]
    assert str(email.text) == x


@pytest.mark.parametrize(
    "fields",
    [
        {"html": '<img alt="{{ x }}">'},
        {"html": "<img alt='{{ x }}'>"},
        {"html": "<img alt={{ x }}>"},
        {"body": "![{{ x }}](https://example.com/a.png)"},
        {"mjml": MJML.format('<mj-image src="https://example.com/a.png" alt="{{ x }}" />')},
    ],
)
@given(x=AWKWARD)
def test_an_attribute_reads_back_as_the_value(rendered, fields, x):
    assert page(rendered("email", fields, x=x)).find(".//img").get("alt") == x


@pytest.mark.parametrize(
    ("url", "x", "expected"),
    [
        ("{{ x }}", "https://example.com/a b?c=1&d=%20", "https://example.com/a%20b?c=1&d=%20"),
        ("{{ x }}", " JavaScript:x", None),
        ("{{ x }}", "data:text/html,x", None),
        ("{{ x }}", "//example.net", None),
        ("{{ x }}", None, None),
        ("java{{ x }}:x", "script", None),
        ("{{ x }}/a", "https://example.com", "https://example.com/a"),
        (
            "https://example.com/{{ x }}?q={{ x }}&r=1",
            "a/b&c#é",
            "https://example.com/a%2Fb%26c%23%C3%A9?q=a%2Fb%26c%23%C3%A9&r=1",
        ),
        ("https://example.com/?q={{ x | urlencode }}", "a b", "https://example.com/?q=a%20b"),
        ("https://example.com{{ x }}", "/a/b", "https://example.com/a/b"),
        ("https://example.com{{ x }}", ".example.net", "https://example.com/.example.net"),
        ("mailto:{{ x }}", "a@example.com?bcc=b", "mailto:a@example.com%3Fbcc%3Db"),
        ("shop://orders/{{ x }}", "7", "shop://orders/7"),
    ],
)
def test_a_link_is_encoded_and_safe_in_every_format(rendered, url, x, expected):
    button = MJML.format(f'<mj-button href="{url}">Go</mj-button>')
    for fields in ({"body": f"[Go]({url})"}, {"html": f"<a href={url}>Go</a>"}, {"mjml": button}):
        email = rendered("email", fields, x=x)
        assert page(email).find(".//a").get("href") == expected
        assert str(email.text) == (f"Go ({expected})" if expected else "Go")
    assert rendered("push", {"body": "B", "url": url}, x=x).url == (expected or "")


@pytest.mark.parametrize(
    ("url", "x", "expected"),
    [
        ("/orders/{{ x }}", "7", "/orders/7"),
        ("/{{ x }}?a=b", "/example.net", "/%2Fexample.net?a=b"),
        ("/{{ x }}", "\\example.net", "/%5Cexample.net"),
        ("/{{ x }}", "", "/"),
        ("/{{ x }}/example.net", "", ""),
        ("/{{ x }}\\example.net", "", ""),
        ("/{{ x }}\t/example.net", "", ""),
        ("//{{ x }}", "example.net", ""),
        ("{{ x }}", "/orders/7", ""),
    ],
)
def test_an_apps_link_may_be_a_path_that_no_value_can_turn_into_a_host(rendered, url, x, expected):
    for channel in ("in_app", "push"):
        assert rendered(channel, {"body": "B", "url": url}, x=x).url == expected
    assert page(rendered("email", {"html": f'<a href="{url}">Go</a>'}, x=x)).find(".//a").get("href") is None


def test_a_value_cannot_leave_a_style_a_script_or_a_comment(rendered):
    html = """<html><head><style>a:hover { color: {{ x }} }</style><script>{"a": "{{ x }}"}</script></head><body>
        <p style="color: {{ colour }}; top: {{ x }}; background: url({{ x }})">Hi</p>
        <!--[if mso]><v:rect href={{ x }} title={{ x }}>{{ x }}<![endif]--></body></html>"""
    x = "red;} </style></script>--><b c=\"'>:("
    email = rendered("email", {"html": html}, x=x, colour="#f00")
    document = page(email)
    assert document.find(".//b") is None
    assert json.loads(document.find(".//script").text) == {"a": x}
    assert document.find(".//style").text.count("}") == 1
    declarations = [part.strip() for part in document.find(".//p").get("style").split(";")]
    assert (declarations[0], declarations[2:]) == ("color: #f00", ["background: url()"])
    assert "href" not in str(email.html)
    assert str(email.text) == "Hi"


@pytest.mark.parametrize("html", ["<{{ x }}>", "<p {{ x }}>", "<iframe srcdoc='{{ x }}'></iframe>"])
def test_a_value_cannot_be_markup(rendered, html):
    with pytest.raises(RenderError, match="A value cannot be"):
        rendered("email", {"html": html}, x="b")


def test_the_text_part_keeps_paragraphs_lists_and_rows(rendered):
    email = rendered("email", {"body": "# Hi\n\nOne\ntwo\n\n- a\n- b\n\n| x | y |\n|---|---|\n| 1 | 2 |"})
    assert [line for line in str(email.text).splitlines() if line] == ["Hi", "One", "two", "* a", "* b", "x y", "1 2"]


def test_the_layout_frames_fragments_but_not_whole_documents(rendered):
    assert page(rendered("email", {"html": "<p>Hi</p>"})).find_class("card")
    assert not page(rendered("email", {"html": "<html><body>Hi</body></html>"})).find_class("card")
    assert not page(rendered("email", {"body": "Hi", "layout": "none"})).find_class("card")
