"""Sets the shop up, in one process to save time, and prints what the tests need."""

import json
from io import StringIO

from django.core.management import call_command
from django.core.management.base import BaseCommand
from members.models import Member


def output_of(*arguments):
    call_command(*arguments, stdout=(output := StringIO()))
    return output.getvalue().strip()


class Command(BaseCommand):
    def handle(self, *args, **options):
        output_of("makemigrations", "members")
        output_of("migrate")
        for name in ("boss", "clerk"):
            member = Member(email=f"{name}@example.com", is_staff=True, is_superuser=name == "boss")
            member.set_password("open sesame")
            member.save()
        output_of("notifier", "catalog", "import", "catalog.toml")
        self.stdout.write(json.dumps({"key": output_of("notifier", "apikey", "create", "shop")}))
