"""Adds the inbox's WebSocket to an ASGI application."""

from notifier.asgi_types import Application, Receive, Scope, Send


def with_inbox(application: Application, path: str = "/ws/inbox") -> Application:
    """Everything but WebSockets to `path` still goes to `application`. Django must be set up first."""
    from apps.inbox import websocket

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        ours = scope["type"] == "websocket" and scope["path"].removeprefix(scope.get("root_path", "")) == path
        await (websocket.serve if ours else application)(scope, receive, send)

    return route
