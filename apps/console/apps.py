from typing import Any

from django.apps import AppConfig
from django.apps.registry import Apps
from django.db.models.signals import post_migrate


class ConsoleConfig(AppConfig):
    name = "apps.console"
    label = "notifier_console"
    verbose_name = "Console"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        post_migrate.connect(_install_roles, sender=self)


def _install_roles(using: str, apps: Apps | None = None, **_: Any) -> None:
    from apps.console.roles import install

    # `flush` sends no `apps`; after migrating only a part they may lack this app.
    if using == "default" and (apps is None or ConsoleConfig.label in apps.app_configs):
        install()
