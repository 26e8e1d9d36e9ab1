from argparse import ArgumentTypeError
from datetime import datetime
from typing import Any
from uuid import UUID

from django.core.management.base import BaseCommand, CommandParser

from apps.delivery.models import DeadLetter
from apps.delivery.replay import DEFAULT_RATE, FASTEST, SLOWEST, replay, summary
from notifier.validation import storable
from notifier.vocabulary import CHANNELS

_FILTERS = {
    "template": "delivery__version__template__key",
    "channel": "delivery__channel",
    "provider": "delivery__provider",
    "reason": "delivery__reason",
    "user": "delivery__user_id",
    "since": "created_at__gte",
    "until": "created_at__lt",
    "id": "pk",
}
_COLUMNS = ("id", "since", "template", "user", "channel", "reason")


def _moment(text: str) -> datetime:
    if (moment := datetime.fromisoformat(text)).tzinfo is None:
        raise ArgumentTypeError("needs a UTC offset, as in 2027-07-09T09:00Z")
    return moment


def _rate(text: str) -> float:
    if not SLOWEST <= (rate := float(text)) <= FASTEST:
        raise ArgumentTypeError(f"must be between {SLOWEST} and {FASTEST:,}")
    return rate


class Command(BaseCommand):
    help = "Lists and replays the deliveries that Notifier gave up on."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        listing, replaying = actions.add_parser("list"), actions.add_parser("replay")
        replaying.add_argument(
            "--rate", type=_rate, default=DEFAULT_RATE, help=f"Messages a second. Default: {DEFAULT_RATE}."
        )
        for action in (listing, replaying):
            for name in ("template", "provider", "reason", "user"):
                action.add_argument(f"--{name}", type=storable)
            action.add_argument("--channel", choices=CHANNELS)
            action.add_argument("--since", type=_moment)
            action.add_argument("--until", type=_moment)
            action.add_argument("--id", type=UUID, help="One delivery's id.")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        letters = DeadLetter.objects.filter(
            **{_FILTERS[name]: options[name] for name in _FILTERS if options[name] is not None}
        )
        if action == "replay":
            self.stdout.write(summary(replay(letters, options["rate"])))
            return
        fields = [_FILTERS[name].removesuffix("__gte") for name in _COLUMNS]
        for id_, at, *rest in letters.order_by("delivery_id").values_list(*fields).iterator():
            words = (word if word.isprintable() else ascii(word) for word in rest)
            self.stdout.write("\t".join([str(id_), at.isoformat(timespec="seconds"), *words]))
