"""In a checkout, `celery -A celery_app` is short for `celery -A notifier.celery_app`."""

from notifier.celery_app import app

__all__ = ["app"]
