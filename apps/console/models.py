from django.contrib.auth.models import Group
from django.db import models

from apps.history.models import Tally


class Dashboard(Tally):
    """Gives the dashboard a permission, and a place in any project's admin."""

    class Meta:
        proxy = True
        default_permissions = ("view",)
        verbose_name_plural = "dashboard"


class Role(models.Model):
    """What Notifier has given one of its groups, so that it gives nothing twice and staff's changes last."""

    name = models.TextField(primary_key=True)
    group = models.OneToOneField(Group, models.SET_NULL, null=True, related_name="+")
    granted = models.JSONField(default=list)

    class Meta:
        default_permissions = ()
