"""Registers the console's pages."""

from django.contrib import admin

import apps.console.campaigning.admin
import apps.console.editing.admin
import apps.console.support.admin  # noqa: F401
from apps.console.dashboard.admin import TEMPLATE
from notifier.conf import standalone

if standalone():
    from apps.console import staff

    staff.register()
    admin.site.index_template = TEMPLATE
