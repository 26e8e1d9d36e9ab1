"""For Celery's tools: `celery -A notifier.celery_app worker -Q notifier.sms.critical` is `notifier worker` by hand."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "notifier.settings")
django.setup()

from apps.operations.worker import app  # noqa: E402

__all__ = ["app"]
