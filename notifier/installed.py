"""The Django apps that Notifier is made of, as a service of its own and inside another project alike."""

LIBRARIES = ("django.contrib.postgres", "django_ace", "drf_spectacular_sidecar")
APPS = (
    "apps.catalog",
    "apps.recipients",
    "apps.history",
    "apps.inbox",
    "apps.delivery",
    "apps.routing",
    "apps.receipts",
    "apps.intake",
    "apps.campaigns",
    "apps.operations",
    "apps.console",
)
CONTEXT_PROCESSORS = (
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
)
