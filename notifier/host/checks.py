"""Refuses a project that Notifier cannot work in, and says why."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.checks import CheckMessage, Error
from django.core.management import find_commands, get_commands
from django.db import connection, router
from psycopg import IsolationLevel

from notifier.host import TEMPLATES
from notifier.installed import APPS


def project(**_: Any) -> list[CheckMessage]:
    return [Error(text, id=f"notifier.E{number:03}") for number, text in _problems()]


def _problems() -> Iterator[tuple[int, str]]:
    if connection.vendor != "postgresql":
        yield 1, "Notifier needs the default database to be Postgres."
    if connection.settings_dict["OPTIONS"].get("isolation_level") not in (None, IsolationLevel.READ_COMMITTED):
        yield 2, "Notifier needs the default database's isolation level to be read committed."
    ours = (model for model in apps.get_models() if model._meta.app_config.name in APPS)
    if {choose(model) for model in ours for choose in (router.db_for_read, router.db_for_write)} != {"default"}:
        yield 3, "DATABASE_ROUTERS must leave apps whose labels start with notifier_ on the default database."
    if not settings.USE_TZ:
        yield 4, "Notifier needs USE_TZ = True."
    if [engine["BACKEND"] for engine in settings.TEMPLATES[:1]] != [TEMPLATES["BACKEND"]]:
        yield 5, "TEMPLATES must start with notifier.host.TEMPLATES."
    for config in apps.get_app_configs():
        for name in find_commands(str(Path(config.path, "management"))):
            if config.name not in APPS and get_commands()[name] in APPS:
                yield 6, f"Notifier's command {name} hides that of {config.name}. List that app before Notifier's."
