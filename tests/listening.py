"""A loopback HTTP server that answers as a test says."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Request(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        with suppress(OSError):
            self.server.answer(self)

    do_GET = do_PUT = do_POST

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def listening(answer=lambda request: request.reply(204), host="127.0.0.1"):
    """`answer` may be replaced later. `closing` is set at the end, for answers that hang."""
    with Server((host, 0), Request) as server:
        server.answer, server.requests, server.closing = answer, [], threading.Event()
        server.url = f"http://{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
