"""A person's browser, and a web server for it to reach."""

import json
import socket
import threading
from contextlib import contextmanager

import uvicorn
from django.db import transaction
from django.test import Client
from websockets.sync.client import connect

from apps.history.ids import new_ids
from apps.inbox import filing
from apps.recipients import tokens
from notifier import web
from tests.pipeline import until


def token(user_id="u1", seconds=600):
    return tokens.issue(user_id, seconds)["token"]


def arrive(count=1, user_id="u1", body="Body", ids=None):
    ids = ids or new_ids(count)
    with transaction.atomic():
        filing.file([filing.NewItem(id_, user_id, "Title", body, "", {"n": "1"}) for id_ in ids])
    return ids


class Reader:
    def __init__(self, user_id="u1"):
        self.http = Client(headers={"Authorization": f"Bearer {token(user_id)}"})

    def get(self, **query):
        return self.http.get("/api/v1/inbox", query).json()

    def items(self, **query):
        page = self.get(**query)
        return page["results"] + (self.items(**query | {"cursor": page["next"]}) if page["next"] else [])

    def post(self, path, **body):
        return self.http.post(f"/api/v1/{path}", body, content_type="application/json")

    def mark(self, name, **body):
        return self.post(f"inbox/{name}", **body).json()["unread"]


@contextmanager
def tab(port, user_id="u1", after=None, seconds=600, **options):
    with dial(port, **options) as client:
        client.send(json.dumps({"token": token(user_id, seconds), "after": after}))
        yield client


def dial(port, path="/ws/inbox", **options):
    return connect(f"ws://127.0.0.1:{port}{path}", proxy=None, **{"close_timeout": 0.1} | options)


def hear(client, timeout=10):
    return json.loads(client.recv(timeout))


def until_count(client):
    """The ids of the items that come before the next count, and that count."""
    ids = []
    while (message := hear(client))["type"] == "item":
        ids.append(message["item"]["id"])
    return ids, message["unread"]


@contextmanager
def serving(application, **changes):
    """`notifier web`'s server, on a thread of this process."""
    server = uvicorn.Server(uvicorn.Config(application, **web.SERVER | changes))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server.port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            until(lambda: server.started)
            yield server
        finally:
            server.should_exit = True
            thread.join()
