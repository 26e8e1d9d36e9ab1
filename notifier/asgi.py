"""HTTP and the inbox's WebSocket. Django stays on WSGI, where a request takes far less CPU."""

from notifier import collecting, wsgi
from notifier.bridge import Bridge
from notifier.sockets import with_inbox

THREADS = 8
"""Each has one database connection. They share the interpreter, and single sends share commits."""

application = with_inbox(Bridge(wsgi.application, THREADS))
collecting.settle()
