from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, models, transaction

from notifier.vocabulary import KINDS, PRIORITIES


@contextmanager
def changing_catalog() -> Iterator[None]:
    """One change at a time, all or nothing, so that no version is built on a layout that is being replaced."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext('notifier.catalog'))")
        yield


class Category(models.Model):
    key = models.TextField(primary_key=True)
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=20, choices=[(kind, kind.title()) for kind in KINDS])
    defaults = models.JSONField(default=dict)
    """Per channel, whether it is on for someone who has not chosen."""
    caps = models.JSONField(default=dict)
    """Per channel, the most that one person gets in an hour. A channel that is absent has no cap."""
    imported = models.JSONField(null=True, editable=False)
    """What staff can edit, as the last import left it. A difference from it is an edit by staff."""

    class Meta:
        ordering = ("key",)
        verbose_name_plural = "categories"

    def __str__(self) -> str:
        return self.name

    @property
    def editable(self) -> dict[str, Any]:
        return {"name": self.name, "defaults": self.defaults, "caps": self.caps}


class Layout(models.Model):
    """The frame around an email. `format` and `source` are the draft."""

    key = models.CharField(max_length=100, unique=True)
    format = models.CharField(max_length=4, choices=[("html", "HTML"), ("mjml", "MJML")], default="html")
    source = models.TextField()
    live = models.JSONField(null=True, editable=False)
    imported = models.JSONField(null=True, editable=False)

    class Meta:
        ordering = ("key",)

    def __str__(self) -> str:
        return self.key

    @property
    def draft(self) -> dict[str, str]:
        return {self.format: self.source}


class Template(models.Model):
    """A kind of message. The row is the draft; only `live` is ever sent."""

    id = models.AutoField(primary_key=True)
    key = models.CharField(max_length=100, unique=True)
    category = models.ForeignKey(Category, models.PROTECT, related_name="templates")
    priority = models.CharField(max_length=10, choices=[(name, name.title()) for name in PRIORITIES], default="normal")
    content = models.JSONField(default=dict)
    """Locale, then channel, then field."""
    imported = models.JSONField(null=True, editable=False)
    live = models.ForeignKey("Version", models.PROTECT, null=True, editable=False, related_name="+")

    class Meta:
        ordering = ("key",)
        permissions = (("publish_template", "Can publish and roll back a template"),)

    def __str__(self) -> str:
        return self.key


class TemplateName(models.Model):
    """A key or an event name of a live template. Being the primary key, it can belong to one only."""

    name = models.TextField(primary_key=True)
    template = models.ForeignKey(Template, models.CASCADE, related_name="names")

    def __str__(self) -> str:
        return self.name


class Version(models.Model):
    """Written once and never changed, so processes cache it by id."""

    id = models.AutoField(primary_key=True)
    template = models.ForeignKey(Template, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    snapshot = models.JSONField()
    """See `Definition.of`."""
    published_at = models.DateTimeField(auto_now_add=True)
    published_by = models.TextField(blank=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("template", "number"), name="notifier_version_number"),)

    def __str__(self) -> str:
        return f"Version {self.number}"

    @property
    def spec(self) -> dict[str, Any]:
        """The template as a catalog file gives it."""
        spec: dict[str, Any] = self.snapshot["spec"]
        return spec
