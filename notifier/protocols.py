"""Uvicorn's protocols, with the limits that it leaves to a proxy."""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

MAX_HEAD_BYTES = 128 * 1024
HEAD_SECONDS = 30.0
STALL_SECONDS = 20.0


class Http(HttpToolsProtocol):
    """Bounds the size of a request's head and the wait for it, and keeps the body of an upgrade that it declines."""

    _in_head = True
    _head_bytes = 0
    _head_timer: asyncio.TimerHandle | None = None
    _declining = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_timer = self.loop.call_later(HEAD_SECONDS, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_head()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data) if self._in_head else 0
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        except httptools.HttpParserUpgrade as upgrade:
            if self._declining:
                self._parse_again(data[upgrade.args[0] :])
            else:
                self.handle_websocket_upgrade()
        else:
            if self._in_head and self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response("The request's headers are too large.")
            elif self._in_head and not self._head_timer and (not self.cycle or self.cycle.response_complete):
                self._head_timer = self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def on_headers_complete(self) -> None:
        self._end_head()
        self._declining = self.parser.should_upgrade() and not self._should_upgrade()
        if not self._declining:
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_head = True
        if not self._declining:
            super().on_message_complete()

    def _end_head(self) -> None:
        if self._head_timer:
            self._head_timer.cancel()
        self._in_head, self._head_bytes, self._head_timer = False, 0, None

    def _parse_again(self, rest: bytes) -> None:
        """Some clients offer HTTP/2 with `Upgrade: h2c`, and the parser then skips the body."""
        method = self.parser.get_method()
        if method == b"CONNECT":
            self.send_400_response("This is not a proxy.")
            return
        fields = (b"%s: %s\r\n" % field for field in self.headers if field[0] != b"upgrade")
        self.data_received(b"%s %s HTTP/1.1\r\n%s\r\n%s" % (method, self.url, b"".join(fields), rest))


class WebSocket(WebSocketsSansIOProtocol):
    """Cuts off a client that has stopped reading. Closing would wait for ever to flush what it has not taken."""

    _stall_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.transport.set_write_buffer_limits(0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_stall()
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        super().pause_writing()
        # Each ping that is read adds a pong to the buffer.
        self.transport.pause_reading()
        self._stall_timer = self.loop.call_later(STALL_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._end_stall()
        if not self.read_paused:
            self.transport.resume_reading()

    def _end_stall(self) -> None:
        if self._stall_timer:
            self._stall_timer.cancel()
