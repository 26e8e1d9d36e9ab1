from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.intake import keys
from apps.intake.models import MAX_RATE, SCOPES, ApiKey


class Command(BaseCommand):
    help = "Creates, lists and revokes API keys."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="Prints a new key. It cannot be shown again.")
        create.add_argument("name")
        create.add_argument("--scope", action="append", choices=SCOPES, default=[], help="Default: all.")
        create.add_argument("--rate", type=int, metavar="N", help="Requests a second. Default: no limit.")
        actions.add_parser("list", help="Lists keys.")
        actions.add_parser("revoke", help="Revokes every key of that name.").add_argument("name")

    def handle(self, *args: Any, action: str, name: str = "", rate: int | None = None, **options: Any) -> None:
        if action == "list":
            for stored in ApiKey.objects.order_by("id"):
                limit = f"\t{stored.rate}/s" if stored.rate else ""
                self.stdout.write(f"{stored}\t{'revoked' if stored.revoked_at else ','.join(stored.scopes)}{limit}")
        elif not (name.isprintable() and 0 < len(name) <= 100):
            raise CommandError("A key's name is 1 to 100 printable characters.")
        elif rate is not None and not 1 <= rate <= MAX_RATE:
            raise CommandError(f"A rate is 1 to {MAX_RATE:,} requests a second. Leave it out for no limit.")
        elif action == "create":
            key = keys.new_key()
            keys.store(key, name, options["scope"], rate)
            self.stdout.write(key)
        elif not keys.revoke(ApiKey.objects.filter(name=name)):
            raise CommandError(f"No key in use is called {name!r}.")
