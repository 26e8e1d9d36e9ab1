import time
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.history.reports import report as report_of
from apps.intake.accepting import accept
from notifier.results import Accepted


class Command(BaseCommand):
    help = "Sends one notification, and prints its id."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("template_id")
        parser.add_argument("user_id")
        parser.add_argument("--param", action="append", default=[], metavar="K=V")
        parser.add_argument("--wait", action="store_true", help="Print how it ended; exit with 1 unless it was sent.")
        parser.add_argument("--timeout", type=float, default=60, help="The most seconds to wait. Default: 60.")

    def handle(self, *args: Any, template_id: str, user_id: str, param: list[str], **options: Any) -> None:
        if malformed := [pair for pair in param if "=" not in pair]:
            raise CommandError(f"--param takes K=V, not {malformed[0]!r}.")
        params = dict(pair.split("=", 1) for pair in param)
        [accepted] = accept([{"template_id": template_id, "user_id": user_id, "template_params": params}])
        if not isinstance(accepted, Accepted):
            raise CommandError(str(accepted))
        self.stdout.write(accepted.id)
        if options["wait"]:
            self._wait(accepted.id, time.monotonic() + options["timeout"])

    def _wait(self, notification_id: str, deadline: float) -> None:
        while True:
            report = report_of(notification_id)
            ended = report.channel_results and all(result.status != "queued" for result in report.channel_results)
            if ended or time.monotonic() > deadline:
                break
            time.sleep(0.1)
        for result in report.channel_results:
            why = f" ({result.reason}): {result.detail}" if result.reason else ""
            self.stdout.write(f"{result.channel}: {result.status}{why}")
        if not ended:
            raise CommandError(
                "It is still queued, and will be sent later. If nothing above says why, are the workers running?"
            )
        if report.status not in ("sent", "delivered"):
            raise CommandError("Nothing was sent.")
