import os

from django.core.asgi import get_asgi_application

from notifier.sockets import with_inbox

os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
application = with_inbox(get_asgi_application(), "/notifier/ws/inbox")
