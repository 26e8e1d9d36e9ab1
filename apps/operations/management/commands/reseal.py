from typing import Any

from django.core.management.base import BaseCommand

from apps.operations.resealing import BUSY, RESEALED, UNREADABLE, reseal
from notifier.conf import conf
from notifier.errors import NotifierError


class Command(BaseCommand):
    help = "Encrypts stored secrets again under NOTIFIER_SECRET_KEY. Workers may keep running."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        conf().require("secret_key")
        kinds = reseal()
        for kind, counts in kinds.items():
            self.stdout.write(f"{kind}: {counts[RESEALED]} resealed, {counts[UNREADABLE]} unreadable.")
        if any(counts[UNREADABLE] for counts in kinds.values()):
            raise NotifierError(
                "Some are under a key that is not in NOTIFIER_OLD_SECRET_KEYS. Add it, and run this again."
            )
        if any(counts[BUSY] for counts in kinds.values()):
            raise NotifierError("Some were in use, and are still under an old key. Run this again.")
