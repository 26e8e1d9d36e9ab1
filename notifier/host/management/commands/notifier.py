from argparse import REMAINDER
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command, find_commands, load_command_class
from django.core.management.base import BaseCommand, CommandError, CommandParser

from notifier.errors import NotifierError
from notifier.installed import APPS

_ABOUT_OUR_OWN_USERS = {"prepare", "reset-totp"}


def _owners() -> dict[str, str]:
    ours = (config for config in apps.get_app_configs() if config.name in APPS)
    found = {name: config.name for config in ours for name in find_commands(str(Path(config.path, "management")))}
    return {name: found[name] for name in sorted(found.keys() - _ABOUT_OUR_OWN_USERS)}


class Command(BaseCommand):
    help = "Runs one of Notifier's commands, even where the project has a command of the same name."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", choices=list(_owners()))
        parser.add_argument("arguments", nargs=REMAINDER)

    def handle(self, *args: Any, name: str, arguments: list[str], **options: Any) -> None:
        command = load_command_class(_owners()[name], name)
        streams = {stream: options[stream] for stream in ("stdout", "stderr") if stream in options}
        try:
            call_command(command, *arguments, **streams)
        except (ImproperlyConfigured, NotifierError) as error:
            raise CommandError(str(error)) from None
