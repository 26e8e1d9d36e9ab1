"""Unfold themes the admin by replacing its templates. This engine lets it do so for Notifier's pages alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from django.apps import apps
from django.template import TemplateDoesNotExist
from django.template.backends.base import BaseEngine
from django.template.backends.django import DjangoTemplates

from notifier.installed import APPS, CONTEXT_PROCESSORS, LIBRARIES

_answering = ContextVar("notifier_templates", default=False)


@contextmanager
def ours() -> Iterator[None]:
    token = _answering.set(True)
    try:
        yield
    finally:
        _answering.reset(token)


class Templates(BaseEngine):
    """Not a subclass of DjangoTemplates: Django takes the first of those for the project's default engine."""

    def __init__(self, params: dict[str, Any]) -> None:
        super().__init__({name: value for name, value in params.items() if name != "OPTIONS"})
        paths = {config.name: Path(config.path) / "templates" for config in apps.get_app_configs()}
        folders = [paths[name] for name in ("unfold", "django.contrib.admin", *LIBRARIES, *APPS)]
        options = {"context_processors": CONTEXT_PROCESSORS}
        self._engine = DjangoTemplates({"NAME": self.name, "DIRS": folders, "APP_DIRS": False, "OPTIONS": options})

    def from_string(self, template_code: str) -> Any:
        return self._engine.from_string(template_code)

    def get_template(self, template_name: str) -> Any:
        if not _answering.get():
            raise TemplateDoesNotExist(template_name, backend=self)
        return self._engine.get_template(template_name)
