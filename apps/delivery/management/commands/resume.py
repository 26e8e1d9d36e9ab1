from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from apps.delivery import pauses
from notifier.validation import storable


class Command(BaseCommand):
    help = "Ends the pause of a provider, a template or lanes."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("kind", choices=pauses.BY_OPERATORS)
        parser.add_argument("name", type=storable)

    def handle(self, *args: Any, kind: str, name: str, **options: Any) -> None:
        self.stdout.write(f"Resumed: {', '.join(pauses.resume(kind, name))}.")
