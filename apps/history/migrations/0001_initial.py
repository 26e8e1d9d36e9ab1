import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("notifier_catalog", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Digest",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("user_id", models.TextField(db_collation="C")),
                ("template_id", models.IntegerField()),
                ("key", models.TextField(db_collation="C")),
                ("priority", models.TextField()),
                ("channel", models.TextField(help_text="Only for a summary of what went over a cap.")),
                ("category", models.TextField(help_text="Only for a summary.")),
                ("open", models.BooleanField(db_default=True)),
                ("held", models.TextField(db_default="", help_text="The rule that has kept it open past its time.")),
                ("count", models.IntegerField()),
                ("max_items", models.IntegerField(null=True)),
                ("closes_at", models.DateTimeField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("open", True)),
                        fields=("user_id", "template_id", "key"),
                        name="notifier_digest_one_open",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("user_id", models.TextField(db_collation="C")),
                ("event_id", models.TextField(db_collation="C", null=True)),
                ("fingerprint", models.TextField(null=True)),
                ("priority", models.TextField()),
                ("params", models.TextField(help_text="JSON, in the caller's key order, with secrets masked.")),
                (
                    "overrides",
                    models.JSONField(help_text="The request's own channels, locale and addresses.", null=True),
                ),
                ("collapse_key", models.TextField(db_collation="C", null=True)),
                (
                    "starts_at",
                    models.DateTimeField(help_text="With a collapse key: which of two is the newer.", null=True),
                ),
                ("cancel_key", models.TextField(db_collation="C", null=True)),
                ("cancelled", models.BooleanField(db_default=False)),
                (
                    "gathered",
                    models.IntegerField(
                        help_text="If no caller asked for it, and it is a digest: of how many.", null=True
                    ),
                ),
                ("scheduled_for", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField()),
                ("default_expiry", models.BooleanField()),
                ("attachment_bytes", models.IntegerField(null=True)),
                ("campaign_id", models.UUIDField(null=True)),
                (
                    "version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="notifier_catalog.version",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DigestItem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("channel", models.TextField(help_text="Empty when the whole notification is in the digest.")),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "digest",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="items",
                        to="notifier_history.digest",
                    ),
                ),
                (
                    "notification",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="folded",
                        to="notifier_history.notification",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("user_id", models.TextField(db_collation="C")),
                (
                    "channel",
                    models.TextField(
                        choices=[("email", "Email"), ("sms", "SMS"), ("push", "Push"), ("in_app", "In-app")]
                    ),
                ),
                ("priority", models.TextField()),
                ("address", models.TextField()),
                ("platform", models.TextField(null=True)),
                ("step", models.SmallIntegerField(help_text="Its place in a fallback chain.", null=True)),
                ("campaign_id", models.UUIDField(null=True)),
                ("locale", models.TextField()),
                ("timezone", models.TextField()),
                ("recipient_values", models.TextField(help_text="JSON: what the content could read of the recipient.")),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("delivered", "Delivered"),
                            ("sent", "Sent"),
                            ("queued", "Queued"),
                            ("failed", "Failed"),
                            ("suppressed", "Suppressed"),
                        ]
                    ),
                ),
                ("reason", models.TextField()),
                ("rank", models.SmallIntegerField()),
                ("detail", models.TextField()),
                ("provider", models.TextField(null=True)),
                ("provider_id", models.TextField(db_collation="C", null=True)),
                (
                    "returned",
                    models.JSONField(
                        help_text="The provider's ids of sends that it took and then gave back.", null=True
                    ),
                ),
                ("sent_at", models.DateTimeField(null=True)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("opened_at", models.DateTimeField(null=True)),
                (
                    "machine_opened_at",
                    models.DateTimeField(help_text="Fetched by a scanner or a privacy proxy.", null=True),
                ),
                ("clicked_at", models.DateTimeField(null=True)),
                (
                    "version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="notifier_catalog.version",
                    ),
                ),
                (
                    "notification",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="deliveries",
                        to="notifier_history.notification",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "permissions": [
                    ("resend_delivery", "Can resend a delivery"),
                    ("cancel_delivery", "Can cancel a delivery"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("filename", models.TextField()),
                ("content_type", models.TextField()),
                ("content", models.BinaryField()),
                (
                    "notification",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="notifier_history.notification",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hour", models.DateTimeField(help_text="In which they were planned.")),
                ("version_id", models.IntegerField()),
                ("campaign_id", models.UUIDField(null=True)),
                ("channel", models.TextField()),
                ("status", models.TextField()),
                ("reason", models.TextField()),
                ("provider", models.TextField(help_text="Empty until one has been tried.")),
                ("deliveries", models.BigIntegerField()),
                ("opened", models.BigIntegerField()),
                ("clicked", models.BigIntegerField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("campaign_id__isnull", False)),
                        fields=["campaign_id"],
                        name="notifier_tally_campaign",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("hour", "version_id", "campaign_id", "channel", "status", "reason", "provider"),
                        name="notifier_tally_once",
                        nulls_distinct=False,
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TallyChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hour", models.DateTimeField(help_text="In which they were planned.")),
                ("version_id", models.IntegerField()),
                ("campaign_id", models.UUIDField(null=True)),
                ("channel", models.TextField()),
                ("status", models.TextField()),
                ("reason", models.TextField()),
                ("provider", models.TextField(help_text="Empty until one has been tried.")),
                ("deliveries", models.BigIntegerField()),
                ("opened", models.BigIntegerField()),
                ("clicked", models.BigIntegerField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("campaign_id__isnull", False)),
                        fields=["campaign_id"],
                        name="notifier_change_campaign",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Total",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hour", models.DateTimeField(help_text="In which they were planned.")),
                ("version_id", models.IntegerField()),
                ("channel", models.TextField()),
                ("status", models.TextField()),
                ("reason", models.TextField()),
                ("provider", models.TextField(help_text="Empty until one has been tried.")),
                ("deliveries", models.BigIntegerField()),
                ("opened", models.BigIntegerField()),
                ("clicked", models.BigIntegerField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("hour", "version_id", "channel", "status", "reason", "provider"),
                        name="notifier_total_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("kind", models.TextField()),
                ("provider", models.TextField(null=True)),
                ("detail", models.TextField()),
                ("reply", models.TextField()),
                (
                    "delivery",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="events",
                        to="notifier_history.delivery",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["delivery"], name="notifier_event_of")],
            },
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(
                condition=models.Q(("event_id__isnull", False)), fields=["event_id"], name="notifier_notification_event"
            ),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(
                condition=models.Q(("cancel_key__isnull", False)),
                fields=["cancel_key"],
                name="notifier_notification_cancel",
            ),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(
                condition=models.Q(("collapse_key__isnull", False)),
                fields=["user_id", "collapse_key", "starts_at"],
                name="notifier_notification_about",
            ),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(
                condition=models.Q(("campaign_id__isnull", False)),
                fields=["campaign_id", "id"],
                name="notifier_notification_campaign",
            ),
        ),
        migrations.AddConstraint(
            model_name="notification",
            constraint=models.UniqueConstraint(
                fields=("user_id", "event_id"), include=("id", "version"), name="notifier_notification_once"
            ),
        ),
        migrations.AddIndex(
            model_name="digestitem",
            index=models.Index(fields=["digest", "notification"], name="notifier_item_order"),
        ),
        migrations.AddIndex(
            model_name="digestitem",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False)),
                fields=["digest", "expires_at"],
                name="notifier_item_expiry",
            ),
        ),
        migrations.AddConstraint(
            model_name="digestitem",
            constraint=models.UniqueConstraint(fields=("notification", "channel"), name="notifier_item_once"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["notification"], name="notifier_delivery_of"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("channel", "sms"), ("provider_id__isnull", False)),
                fields=["provider_id"],
                name="notifier_delivery_sms_id",
            ),
        ),
    ]
