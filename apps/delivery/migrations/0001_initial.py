import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("notifier_history", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ReceiptMark",
            fields=[
                ("provider", models.TextField(primary_key=True, serialize=False)),
                ("latest_send", models.DateTimeField(help_text="The latest send that a receipt was about.")),
                ("heard_at", models.DateTimeField(help_text="When the latest receipt arrived.")),
            ],
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "user_id", "key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("user_id", models.TextField(db_collation="C")),
                ("key", models.TextField(db_collation="C")),
                ("version", models.IntegerField()),
                ("sends", models.TextField(help_text="JSON: pairs of a delivery's id and a time.")),
                ("needed_until", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="DeadLetter",
            fields=[
                (
                    "delivery",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        serialize=False,
                        to="notifier_history.delivery",
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "announced",
                    models.BooleanField(db_default=False, help_text="Whether the dead-letter exchange has been told."),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("announced", False)), fields=["delivery"], name="notifier_dead_untold"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Pause",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("provider", "Provider"),
                            ("template", "Template"),
                            ("lane", "Lane"),
                            ("campaign", "Campaign"),
                        ],
                        max_length=8,
                    ),
                ),
                ("name", models.TextField()),
                ("ending", models.BooleanField(db_default=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("kind", "name"), name="notifier_pause_once")],
            },
        ),
        migrations.CreateModel(
            name="Waiting",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("track", models.TextField(db_collation="C")),
                ("due_at", models.DateTimeField(help_text="While there is a lease, when that runs out.")),
                (
                    "lease",
                    models.BigIntegerField(
                        help_text="Set from just before a request until its result is stored.", null=True
                    ),
                ),
                (
                    "overdue",
                    models.BooleanField(
                        db_default=False, help_text="The lease ran out, and its holder has a last chance."
                    ),
                ),
                (
                    "provider",
                    models.TextField(
                        help_text="Who has the request under lease, is in doubt, or has just refused.", null=True
                    ),
                ),
                ("tried_at", models.DateTimeField(help_text="When its last request was about to start.", null=True)),
                (
                    "doubted_at",
                    models.DateTimeField(help_text="Since when it has been waiting for evidence of that.", null=True),
                ),
                (
                    "tries",
                    models.IntegerField(db_default=0, help_text="Setbacks of any kind. The waits grow with them."),
                ),
                ("attempts", models.SmallIntegerField(db_default=0, help_text="Setbacks that count toward giving up.")),
                (
                    "doubts",
                    models.SmallIntegerField(db_default=0, help_text="How often it was sent again without evidence."),
                ),
                (
                    "held_by",
                    models.TextField(help_text="What may make it due early: a pause's end, or its chain.", null=True),
                ),
                (
                    "secrets",
                    models.TextField(help_text="Secret params, encrypted. They are stored nowhere else.", null=True),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["track", "due_at"], name="notifier_waiting_due"),
                    models.Index(
                        condition=models.Q(("held_by__isnull", False)), fields=["held_by"], name="notifier_waiting_held"
                    ),
                ],
            },
        ),
    ]
