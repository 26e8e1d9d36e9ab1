from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.delivery import pauses
from apps.delivery.models import Pause
from notifier.validation import storable


class Command(BaseCommand):
    help = "Pauses a provider, a template or lanes. Without arguments, lists what is paused."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("kind", nargs="?", choices=pauses.BY_OPERATORS)
        parser.add_argument("name", nargs="?", type=storable, help="For lanes, patterns such as '*.low'.")

    def handle(self, *args: Any, kind: str | None, name: str | None, **options: Any) -> None:
        if kind is None:
            for pause in Pause.objects.filter(kind__in=pauses.BY_OPERATORS).order_by("pk"):
                self.stdout.write(f"{pause}, since {pause.created_at:%Y-%m-%d %H:%M %Z}")
        elif name is None:
            raise CommandError(f"Name the {kind} to pause.")
        else:
            self.stdout.write(f"Paused: {', '.join(pauses.pause(kind, name))}.")
