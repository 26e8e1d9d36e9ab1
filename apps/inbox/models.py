from django.db import models
from django.db.models.functions import Now


class Inbox(models.Model):
    """Whoever changes a person's items locks this row first, and keeps it true in the same transaction."""

    user_id = models.TextField(primary_key=True, db_collation="C")
    newest = models.BigIntegerField(help_text="The last position given out.")
    unread = models.IntegerField(help_text="How many items are neither read nor archived.")
    changes = models.BigIntegerField(db_default=0, help_text="Rises whenever items are marked or removed.")


class Item(models.Model):
    id = models.UUIDField(primary_key=True, help_text="Its delivery's.")
    user_id = models.TextField(db_collation="C")
    position = models.BigIntegerField(help_text="Ascends in the order of commits, which ids do not.")
    title = models.TextField()
    body = models.TextField()
    url = models.TextField()
    data = models.JSONField()
    size = models.IntegerField(db_default=0, help_text="Bytes of content, by which a socket's pages are cut.")
    created_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField(null=True)
    read_at = models.DateTimeField(null=True)
    archived_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["user_id", "position"], name=f"notifier_inbox_{name}", condition=condition)
            for name, condition in {
                "listed": models.Q(archived_at__isnull=True),
                "unseen": models.Q(archived_at__isnull=True, seen_at__isnull=True),
                "unread": models.Q(archived_at__isnull=True, read_at__isnull=True),
                "archived": models.Q(archived_at__isnull=False),
            }.items()
        ]
