"""HTTP and the inbox's WebSocket. Django stays on WSGI, where a request takes far less CPU."""

from notifier import wsgi
from notifier.bridge import Bridge
from notifier.sockets import with_inbox

THREADS = 4
"""Each has one database connection. More would only compete for the interpreter."""

application = with_inbox(Bridge(wsgi.application, THREADS))
