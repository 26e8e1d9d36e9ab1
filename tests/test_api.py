import json
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest
from django.db import connection

from apps.intake import keys
from apps.recipients.models import Recipient
from tests.intake.callers import receipt
from tests.pipeline import Processes, until


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "nothing", 404),
        ("POST", "notifications/", 404),
        ("GET", "users/u1/", 404),
        ("PATCH", "notifications", 405),
        ("GET", "notifications?" + "&".join(f"a{n}=1" for n in range(1001)), 413),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_address_gets_a_problem(api, method, path, status):
    response = api(method, path, headers={"Accept": "text/html"})
    assert (response.status_code, response["Content-Type"]) == (status, "application/problem+json")


def test_the_answer_is_503_while_the_database_is_down(transactional_db, api, monkeypatch, tmp_path):
    connection.close()
    with monkeypatch.context() as patch:
        patch.setitem(connection.settings_dict, "HOST", str(tmp_path))
        response = api("POST", "notifications", receipt())
    assert (response.status_code, response["Retry-After"], response.json()["status"]) == (503, "1", 503)
    assert api("POST", "notifications", receipt()).status_code == 202


def test_the_real_server_reads_a_chunked_body(shared_state, tmp_path):
    key = keys.new_key()
    keys.store(key, "chunks")
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def put(chunks):
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as http:
            http.request("PUT", "/api/v1/users/u1", iter(chunks), {"Authorization": f"Bearer {key}"})
            response = http.getresponse()
            return response.status, json.load(response)

    web = Processes(tmp_path).start("web", "--port", str(port))
    try:
        until(listening, 60)
        assert put([b'{"name":', b" " * 200_000, b'"Ana"}'])[0] == 200
        assert put([b" " * (32 << 20), b"1"])[0] == 413
    finally:
        web.terminate()
        web.wait()
    assert Recipient.objects.get().name == "Ana"


@pytest.mark.parametrize("raw", ["u1%2Fpreferences", "u1%2fpreferences/history"])
def test_a_path_that_decodes_to_somebody_else_is_refused(api, raw):
    api("PUT", "users/u1", {})
    answer = api("GET", f"users/{raw}", RAW_URI=f"/api/v1/users/{raw}")
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (422, "user_id")


@pytest.mark.parametrize("raw", ["a%2Fb", "a%2Fpreferences/preferences", "%C3%A9/preferences", "a%2Fusers%2Fb"])
def test_other_encoded_ids_are_served(api, raw):
    assert api("PUT", f"users/{raw}", {}, RAW_URI=f"/api/v1/users/{raw}").status_code == 200
