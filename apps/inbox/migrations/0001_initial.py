import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Inbox",
            fields=[
                ("user_id", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("newest", models.BigIntegerField(help_text="The last position given out.")),
                ("unread", models.IntegerField(help_text="How many items are neither read nor archived.")),
                (
                    "changes",
                    models.BigIntegerField(db_default=0, help_text="Rises whenever items are marked or removed."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Item",
            fields=[
                ("id", models.UUIDField(help_text="Its delivery's.", primary_key=True, serialize=False)),
                ("user_id", models.TextField(db_collation="C")),
                ("position", models.BigIntegerField(help_text="Ascends in the order of commits, which ids do not.")),
                ("title", models.TextField()),
                ("body", models.TextField()),
                ("url", models.TextField()),
                ("data", models.JSONField()),
                (
                    "size",
                    models.IntegerField(db_default=0, help_text="Bytes of content, by which a socket's pages are cut."),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("seen_at", models.DateTimeField(null=True)),
                ("read_at", models.DateTimeField(null=True)),
                ("archived_at", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("archived_at__isnull", True)),
                        fields=["user_id", "position"],
                        name="notifier_inbox_listed",
                    ),
                    models.Index(
                        condition=models.Q(("archived_at__isnull", True), ("seen_at__isnull", True)),
                        fields=["user_id", "position"],
                        name="notifier_inbox_unseen",
                    ),
                    models.Index(
                        condition=models.Q(("archived_at__isnull", True), ("read_at__isnull", True)),
                        fields=["user_id", "position"],
                        name="notifier_inbox_unread",
                    ),
                    models.Index(
                        condition=models.Q(("archived_at__isnull", False)),
                        fields=["user_id", "position"],
                        name="notifier_inbox_archived",
                    ),
                ],
            },
        ),
    ]
