import json
import os
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandParser
from django.utils import timezone

from apps.history import partitions
from apps.intake import keys
from apps.operations import demo

ADMIN = "admin"


class Command(BaseCommand):
    help = "Migrates, and stores NOTIFIER_ADMIN_PASSWORD and NOTIFIER_API_KEY. `notifier up` runs it."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--demo", action="store_true", help="Also load the starter catalog and sample people.")

    def handle(self, *args: Any, **options: Any) -> None:
        call_command("migrate", verbosity=0, skip_checks=True)
        partitions.create_ahead(timezone.now())
        password, key = os.environ.get("NOTIFIER_ADMIN_PASSWORD"), os.environ.get("NOTIFIER_API_KEY")
        users = get_user_model().objects
        if password and not users.filter(is_superuser=True).exists():
            users.create_superuser(ADMIN, email="admin@example.com" if options["demo"] else "", password=password)
        admin = users.filter(username=ADMIN, is_active=True).first()
        answer = {
            "admin": ADMIN,
            "password_works": bool(password and admin and admin.check_password(password)),
            "key_works": bool(key and keys.store(key, "notifier up").revoked_at is None),
            "example": demo.load() if options["demo"] else None,
        }
        self.stdout.write(json.dumps(answer))
