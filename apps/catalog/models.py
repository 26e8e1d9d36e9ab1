from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import connection, models, transaction
from django.utils import timezone

from notifier.vocabulary import KINDS, PRIORITIES

TRIAL = 0
"""The number of every version that was made for a test send. None of them is ever live."""


@contextmanager
def changing_catalog() -> Iterator[None]:
    """One change at a time, all or nothing, so that no version is built on a layout that is being replaced."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext('notifier.catalog'))")
        yield


class Edited(models.Model):
    edited_by = models.TextField(db_default="", default="", editable=False)
    edited_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True

    def edited(self, by: str) -> None:
        self.edited_by, self.edited_at = by, timezone.now()

    @property
    def last_edit(self) -> str:
        if self.edited_at is None:
            return ""
        at = timezone.localtime(self.edited_at)
        return f"{self.edited_by}, {at.day} {at:%b %Y, %H:%M %Z}"


class Category(Edited):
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


class Layout(Edited):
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


class Template(Edited):
    """A kind of message. The row is the draft; only `live` is ever sent."""

    id = models.AutoField(primary_key=True)
    key = models.CharField(max_length=100, unique=True)
    category = models.ForeignKey(Category, models.PROTECT, related_name="templates")
    priority = models.CharField(max_length=10, choices=[(name, name.title()) for name in PRIORITIES], default="normal")
    content = models.JSONField(default=dict)
    """Locale, then channel, then field."""
    translated_from = models.JSONField(default=dict, editable=False)
    """For each `LOCALE/CHANNEL`, a fingerprint of the default locale's text when that was last written or confirmed."""
    imported = models.JSONField(null=True, editable=False)
    live = models.ForeignKey("Version", models.PROTECT, null=True, editable=False, related_name="+")

    class Meta:
        ordering = ("key",)
        permissions = (("publish_template", "Can publish and roll back a template"),)

    def __str__(self) -> str:
        return self.key

    @property
    def default_locale(self) -> str:
        return str(self.live.spec["default_locale"]) if self.live else "en"

    @property
    def has_unpublished_changes(self) -> bool:
        return self.live is None or self.live.spec["content"] != self.content

    @property
    def published(self) -> "models.QuerySet[Version]":
        """Its versions, newest first, without those made for tests."""
        return self.versions.exclude(number=TRIAL).order_by("-number")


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
        constraints = (
            models.UniqueConstraint(
                fields=("template", "number"), name="notifier_version_number", condition=~models.Q(number=TRIAL)
            ),
        )

    def __str__(self) -> str:
        return "Test version" if self.number == TRIAL else f"Version {self.number}"

    @property
    def spec(self) -> dict[str, Any]:
        """The template as a catalog file gives it."""
        spec: dict[str, Any] = self.snapshot["spec"]
        return spec


class Tester(models.Model):
    """Where a member of staff last had their test sends go."""

    staff = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    phone = models.TextField(default="")
    user_id = models.TextField(default="")
    notification_id = models.UUIDField(null=True)

    class Meta:
        default_permissions = ()
