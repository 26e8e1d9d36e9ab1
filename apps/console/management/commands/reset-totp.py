from typing import Any

from django.contrib.auth import get_user_model
from django.core.management.base import BaseCommand, CommandError, CommandParser

from notifier.conf import conf
from notifier.validation import storable


class Command(BaseCommand):
    help = "Forgets a staff member's authenticator app and recovery codes, so that they can set up new ones."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", type=storable)

    def handle(self, *args: Any, username: str, **options: Any) -> None:
        if conf().totp == "off":
            raise CommandError("TOTP is off. Set NOTIFIER_TOTP as it is set for `notifier web`.")
        from allauth.mfa.models import Authenticator

        theirs = {f"user__{get_user_model().USERNAME_FIELD}": username}
        if not Authenticator.objects.filter(**theirs).delete()[0]:
            raise CommandError(f"Nobody called {username!r} has an authenticator app.")
        self.stdout.write(f"{username} can now log in without a code, and set up an authenticator app again.")
