from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand

from notifier.conf import conf


class Command(BaseCommand):
    help = "Runs housekeeping, on Celery beat."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        from celery.beat import Service

        from apps.delivery.broker import app
        from apps.operations.scheduler import Housekeeping

        conf().require("secret_key", "broker_url")
        if conf().transaction_pooling:
            # An import is claimed with a session's advisory lock.
            raise ImproperlyConfigured(
                "The scheduler needs a direct connection to Postgres, without NOTIFIER_TRANSACTION_POOLING."
            )
        Service(app, scheduler_cls=Housekeeping).start()
