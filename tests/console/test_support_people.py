import pytest
from lxml.html import document_fromstring

import notifier
from apps.console.support import admin
from apps.recipients import replies, search
from apps.recipients.models import FormerAddress, Recipient, Subscriber
from tests.console.supporting import PEOPLE, SEARCH, staff, words
from tests.pipeline import person

pytestmark = pytest.mark.usefixtures("catalog")


def found(client, **query):
    return [row.pk for row in client.get(PEOPLE, query).context["rows"]]


@pytest.mark.parametrize("sampled", [0, 100])
def test_people_are_found_by_id_address_or_a_part_of_their_name(admin_client, monkeypatch, sampled):
    monkeypatch.setattr(search, "SAMPLED_PAGES", sampled)
    monkeypatch.setattr(admin, "ROWS", 2)
    person(1, phone="+44 20 7946 0958", name="Ana Lima"), person(2), person(3)
    wanted = {text: ["u1"] for text in ("u1", "U1@EXAMPLE.com", "020 7946 0958", "0044 20 7946 0958", "LIM")}
    for text, ids in (wanted | {"": ["u1", "u2"], "\x00": [], "nobody": [], "an": []}).items():
        assert found(admin_client, q=text) == ids, text
    assert found(admin_client, after="u2") == ["u3"]
    assert "More people match than these" in words(admin_client.get(PEOPLE, {"q": "example"}))
    assert admin_client.get(f"{PEOPLE}%00/change/").status_code == 404


def test_the_page_tells_all_that_is_known_of_a_person_in_words(admin_client):
    replies.receive("text", "SM1", person(name="<i>Zoë</i>")["sms"], "Stop!")
    notifier.set_recipient("u1", email="zoe@example.com")
    notifier.set_preferences("u1", categories={"marketing": {"email": False}})
    notifier.notify("offer", "u1")
    Subscriber.objects.create(topic="league-7", recipient_id="u1")
    response = admin_client.get(f"{PEOPLE}u1/change/")
    for told in (
        *("<i>Zoë</i>", "zoe@example.com", "u1@example.com, until", "Active, last seen", "league-7"),
        *("+13035550001 replied STOP on", "“Stop!” Taken as STOP", "Email for marketing: was not set, now off"),
        "Waiting: it is in line to be sent.",
    ):
        assert told in words(response)
    marketing = document_fromstring(response.text).xpath("//tr[th='Marketing']/td/text()")
    assert marketing[:3] == ["Turned off", "Off by default", "On by default"]

    without_history = words(staff("view_recipient").get(f"{PEOPLE}u1/change/"))
    assert ("Waiting:" in without_history, "Taken as STOP" in without_history) == (False, False)
    assert "Zoë" not in words(staff("view_delivery").get(SEARCH, {"q": "u1"}))


def test_former_addresses_go_with_their_person():
    person(1), person(2)
    for user_id in ("u1", "u2"):
        notifier.set_recipient(user_id, phone=None)
    Recipient.objects.filter(pk="u1").delete()
    assert list(FormerAddress.objects.values_list("user_id", "address_key")) == [("u2", "+13035550002")]


def test_the_link_to_messages_shows_only_that_person(admin_client):
    own = notifier.notify("offer", "a/b&c_1")
    other = notifier.notify("offer", "u2", event_id="a/b&c_1")
    [address] = document_fromstring(admin_client.get(PEOPLE).text).xpath("//a[.='a/b&c_1']/@href")
    [link] = document_fromstring(admin_client.get(address).text).xpath("//a[contains(., 's messages')]/@href")
    page = admin_client.get(link).text
    assert (own.id in page, other.id in page) == (True, False)


def test_replies_are_listed_newest_first_and_found_by_number(admin_client, monkeypatch):
    monkeypatch.setattr(admin, "ROWS", 2)
    for number, text in enumerate("abc"):
        replies.receive("text", text, f"+1303555000{number % 2}", text)

    def texts(**query):
        context = admin_client.get("/admin/notifier_recipients/reply/", query).context
        return "".join(reply.text for reply in context["rows"]), context["older"]

    first, older = texts()
    assert (first, texts(before=older), texts(q="303 555 0000")) == ("cb", ("a", False), ("ca", False))
