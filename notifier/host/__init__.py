"""What an existing Django project puts in its settings. It must be importable before Django is set up."""

from collections.abc import Sequence
from typing import Any

from notifier.installed import APPS, LIBRARIES

TEMPLATES: dict[str, Any] = {"BACKEND": "notifier.host.templates.Templates", "NAME": "notifier"}
"""Goes first in TEMPLATES. It answers only while one of Notifier's pages is being served."""


def with_apps(installed: Sequence[str]) -> list[str]:
    """The project's apps come first, so their commands, templates and static files outrank any of the same name."""
    # Unfold's usual config would replace the project's admin site.
    wanted = {"unfold": "unfold.apps.BasicAppConfig", **{name: name for name in LIBRARIES}}
    present = {entry.partition(".apps.")[0] for entry in installed}
    return [*installed, *(entry for name, entry in wanted.items() if name not in present), *APPS, "notifier.host"]
