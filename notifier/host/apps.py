from django.apps import AppConfig
from django.core.checks import register


class HostConfig(AppConfig):
    name = "notifier.host"
    label = "notifier_host"

    def ready(self) -> None:
        from notifier.host import checks, site

        register(checks.project)
        site.take_own_pages()
