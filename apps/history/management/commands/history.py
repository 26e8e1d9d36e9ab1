from argparse import ArgumentTypeError
from datetime import UTC, datetime
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from apps.history import exporting

EPOCH = datetime.fromtimestamp(0, UTC)


def moment(text: str) -> datetime:
    parsed = datetime.fromisoformat(text)
    if parsed.tzinfo is None and ":" in text:
        raise ArgumentTypeError("give a date, which is in UTC, or a time with its offset")
    return max(parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC), EPOCH)


class Command(BaseCommand):
    help = "Prints deliveries as JSON Lines, oldest first."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["export"])
        parser.add_argument("--since", type=moment, default=EPOCH, help="Planned at or after, as in 2027-07-09.")
        parser.add_argument("--until", type=moment, help="Planned before. Default: now.")

    def handle(self, *args: Any, since: datetime, until: datetime | None, **options: Any) -> None:
        for page in exporting.pages(since, until or datetime.now(UTC)):
            self.stdout.write(page, ending="")
