from contextlib import closing
from http.client import HTTPConnection

from django.core.wsgi import get_wsgi_application

from apps.intake import keys
from apps.recipients.models import Recipient
from notifier.bridge import Bridge
from tests.inbox.clients import serving


def test_a_url_that_is_not_utf_8_is_refused_and_never_taken_for_another_id(transactional_db):
    keys.store(key := keys.new_key(), "tests")
    bridge = Bridge(get_wsgi_application(), threads=1)
    with serving(bridge) as server, closing(HTTPConnection("127.0.0.1", server.port)) as connection:

        def status(method, path):
            connection.request(method, f"/api/v1/{path}", b"{}", {"Authorization": f"Bearer {key}"})
            with connection.getresponse() as response:
                response.read()
                return response.status

        for bad in ("a%ED%A0%80", "a%FF", "a%C3"):
            assert status("PUT", f"users/{bad}") == status("GET", f"notifications?user_id={bad}") == 422
        assert [status("PUT", f"users/{good}") for good in ("a%EF%BF%BD", "a%25FF")] == [200, 200]
    assert set(Recipient.objects.values_list("pk", flat=True)) == {"a\ufffd", "a%FF"}
