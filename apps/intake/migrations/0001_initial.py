import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("ends_with", models.CharField(editable=False, max_length=4)),
                ("scopes", models.JSONField()),
                (
                    "rate",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Requests a second. A batch counts as one. Leave it empty for no limit.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="rate limit",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.CreateModel(
            name="Refusal",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("user_id", models.TextField(db_collation="C")),
                ("event_id", models.TextField(db_collation="C")),
                ("template", models.TextField()),
                (
                    "email",
                    models.TextField(
                        db_collation="C", help_text="As an address key; or, if it is no address, in lower case."
                    ),
                ),
                (
                    "phone",
                    models.TextField(
                        db_collation="C", help_text="As an address key; or, if it is no number, its digits."
                    ),
                ),
                ("conflict", models.BooleanField()),
                ("problems", models.TextField()),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["user_id", "id"], name="notifier_refusal_person"),
                    models.Index(fields=["event_id"], name="notifier_refusal_event"),
                    models.Index(fields=["email", "id"], name="notifier_refusal_email"),
                    models.Index(fields=["phone", "id"], name="notifier_refusal_phone"),
                ],
            },
        ),
    ]
