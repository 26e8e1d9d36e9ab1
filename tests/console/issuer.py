"""A stand-in OpenID Connect issuer on loopback. It signs in whoever `claims` describes."""

import base64
import hashlib
import json
import secrets
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT_ID, CLIENT_SECRET = "notifier", "a-secret-that-only-the-tests-and-the-issuer-know"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, url = self.server, urlsplit(self.path)
        if issuer.down:
            self.answer(503)
        elif url.path == "/authorize":
            asked = dict(parse_qsl(url.query))
            issuer.codes[code := secrets.token_hex(8)] = asked
            self.answer(302, Location=f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}")
        elif url.path == "/userinfo":
            self.answer(200, {"sub": "1", **issuer.claims})
        else:
            paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "userinfo_endpoint": "userinfo"}
            endpoints = {name: f"{issuer.url}/{path}" for name, path in {**paths, "jwks_uri": "keys"}.items()}
            self.answer(200, {"issuer": issuer.url, **endpoints})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        asked = self.server.codes.pop(form["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        given = (form["client_secret"], proof, form["redirect_uri"])
        if given != (CLIENT_SECRET, asked.get("code_challenge"), asked.get("redirect_uri")):
            return self.answer(400, {"error": "invalid_grant"})
        now = int(time.time())
        identity = {"iss": self.server.url, "aud": CLIENT_ID, "sub": "1", "iat": now, "exp": now + 60}
        token = jwt.encode(identity | self.server.in_token, CLIENT_SECRET)
        return self.answer(200, {"access_token": "access", "token_type": "Bearer", "id_token": token})

    def answer(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.codes, server.claims, server.in_token, server.down = {}, {}, {}, False
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
