import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="WebhookEndpoint",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("url", models.CharField(max_length=2000, verbose_name="URL")),
                ("events", models.JSONField()),
                (
                    "enabled",
                    models.BooleanField(
                        default=True,
                        help_text="While this is off, new events are not kept for it, and waiting ones are held.",
                    ),
                ),
                (
                    "allow_private",
                    models.BooleanField(
                        default=False,
                        help_text="Lets the URL lead into your own network: to private, loopback, link-local and metadata addresses.",
                        verbose_name="allow private addresses",
                    ),
                ),
                (
                    "backlog_limit",
                    models.PositiveIntegerField(
                        default=1000000,
                        help_text="An event that is still waiting is given up once this many newer ones have come.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100000000),
                        ],
                    ),
                ),
                ("secret", models.TextField(editable=False, help_text="Encrypted.")),
                ("serial", models.BigIntegerField(default=0, editable=False, help_text="That of its latest call.")),
                ("given_up", models.BigIntegerField(default=0, editable=False)),
                ("succeeded_at", models.DateTimeField(editable=False, null=True)),
                ("failing_since", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "verbose_name": "webhook",
            },
        ),
        migrations.CreateModel(
            name="WebhookParcel",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("kind", models.TextField(help_text="delivery or consent.")),
                (
                    "changes",
                    models.TextField(
                        help_text="JSON: each delivery's id, status and reason, or each consent change's id."
                    ),
                ),
                ("at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="WebhookFailure",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("event", models.TextField(help_text="Empty when it is about many.")),
                ("attempt", models.SmallIntegerField(null=True)),
                ("detail", models.TextField()),
                (
                    "endpoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="failures",
                        to="notifier_operations.webhookendpoint",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="WebhookCall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("serial", models.BigIntegerField()),
                ("webhook_id", models.UUIDField()),
                ("event", models.TextField()),
                ("user_id", models.TextField(db_collation="C", null=True)),
                ("body", models.TextField()),
                ("attempts", models.SmallIntegerField(db_default=0)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("due_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="notifier_operations.webhookendpoint",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["endpoint", "serial"], name="notifier_call_serial"),
                    models.Index(fields=["endpoint", "due_at", "serial"], name="notifier_call_due"),
                    models.Index(fields=["user_id"], name="notifier_call_person"),
                ],
            },
        ),
    ]
