"""HTTP through the server that also holds the sockets."""

import hashlib
import itertools
import json
import socket
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.urls import path

from notifier import bridge, protocols
from tests.inbox.clients import serving

ended = threading.Event()


def echo(request, rest):
    seen = {name: request.META.get(name) for name in ("REMOTE_ADDR", "HTTP_X_NAME")}
    return JsonResponse({"path": rest, "body": request.body.decode(), "secure": request.is_secure(), **seen})


def upload(request):
    with request.FILES["file"] as file:
        return HttpResponse(hashlib.sha256(file.read()).hexdigest())


def stream(request):
    def pieces():
        try:
            yield from itertools.repeat(b"x" * 65536, int(request.GET["pieces"]))
        finally:
            ended.set()

    return StreamingHttpResponse(pieces())


urlpatterns = [path("echo/<path:rest>", echo), path("upload", upload), path("stream", stream)]


@pytest.fixture
def port(db, settings):
    settings.ROOT_URLCONF, settings.MIDDLEWARE = __name__, []
    with serving(bridge.Bridge(get_wsgi_application(), threads=1)) as server:
        yield server.port


@pytest.fixture
def http(port):
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        yield connection


def ask(http, *request, **options):
    http.request(*request, **options)
    return http.getresponse().read()


def test_a_request_arrives_as_sent_and_forwarded_headers_are_not_believed(http):
    plain = {"X-Name": "Ana", "X_Name": "Bo", "X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "https"}
    offering_http2 = plain | {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    for headers in (plain, offering_http2, plain):
        assert json.loads(ask(http, "POST", "/echo/caf%C3%A9", "text", headers)) == {
            "path": "café",
            "body": "text",
            "secure": False,
            "REMOTE_ADDR": "127.0.0.1",
            "HTTP_X_NAME": "Ana",
        }


def test_large_bodies_pass_whole_in_both_directions(http):
    content = bytes(range(256)) * 20_000
    form = (
        b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + content + b"\r\n--edge--\r\n"
    )
    digest = ask(http, "POST", "/upload", form, {"Content-Type": "multipart/form-data; boundary=edge"})
    assert digest.decode() == hashlib.sha256(content).hexdigest()
    for pieces in (0, 2, 50):
        assert ask(http, "GET", f"/stream?pieces={pieces}") == b"x" * 65536 * pieces


def test_a_stream_ends_when_its_client_leaves(http):
    ended.clear()
    http.request("GET", f"/stream?pieces={10**12}")
    with http.getresponse() as response:
        assert response.read(3) == b"xxx"
    http.close()
    assert ended.wait(20)


def test_slow_and_endless_requests_are_cut_off_and_hold_no_thread(port, http, monkeypatch):
    monkeypatch.setattr(bridge, "STALL_SECONDS", 0.5)
    monkeypatch.setattr(protocols, "HEAD_SECONDS", 0.5)
    beginnings = {
        b"": b"",
        b"GET /echo/a HTTP/1.1\r\nHo": b"",
        b"POST /echo/a HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf": b"HTTP/1.1 408",
        b"GET /echo/a HTTP/1.1\r\nLong: ".ljust(protocols.MAX_HEAD_BYTES + 1, b"x"): b"HTTP/1.1 400",
    }
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", port), 20)) for _ in beginnings]
        for client, beginning in zip(clients, beginnings, strict=True):
            client.sendall(beginning)
        assert json.loads(ask(http, "GET", "/echo/a"))["path"] == "a"
        assert [client.recv(12) for client in clients] == list(beginnings.values())
