import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Campaign",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("name", models.TextField()),
                ("topic", models.TextField(db_collation="C", default="", help_text="Only for a topic send.")),
                ("event_id", models.TextField(db_collation="C", null=True)),
                ("cancel_key", models.TextField(db_collation="C", null=True)),
                ("request", models.TextField(help_text="JSON: its plan, with params in the caller's key order.")),
                ("version_ids", models.JSONField(help_text="One for each variant. Starting fixes them.")),
                ("priority", models.TextField()),
                (
                    "seed",
                    models.UUIDField(help_text="Decides who gets which variant. Its runs and its resend share it."),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("draft", "Draft"),
                            ("scheduled", "Scheduled"),
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("finished", "Finished"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="draft",
                    ),
                ),
                (
                    "next_at",
                    models.DateTimeField(help_text="Its start, its next run, or its next time zone's turn.", null=True),
                ),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("as_of", models.DateTimeField(help_text="When this pass over the audience began.", null=True)),
                ("cursor", models.TextField(default="", help_text="How far that pass, or cancelling, has come.")),
                ("fanned_out", models.BooleanField(default=False)),
                ("people", models.BigIntegerField(default=0, help_text="How many it has been fanned out to.")),
                (
                    "expected",
                    models.BigIntegerField(help_text="The size of its audience soon after it began.", null=True),
                ),
                ("window", models.IntegerField(default=0, help_text="How far it may run ahead of the senders.")),
                ("fed_at", models.FloatField(default=0)),
                (
                    "resend_of",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="resend",
                        to="notifier_campaigns.campaign",
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="notifier_campaigns.campaign",
                    ),
                ),
            ],
            options={
                "permissions": [
                    ("start_campaign", "Can start campaign"),
                    ("export_campaign", "Can export campaign results"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("user_ids", models.TextField(help_text="JSON.")),
                ("size", models.IntegerField()),
                (
                    "campaign",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="notifier_campaigns.campaign",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("filename", models.TextField(verbose_name="file")),
                ("size", models.BigIntegerField()),
                ("encoding", models.TextField(blank=True)),
                ("sheet", models.TextField(blank=True)),
                ("topic", models.TextField(blank=True)),
                ("uploaded_by", models.TextField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("checking", "Checking"),
                            ("ready", "Waiting to be confirmed"),
                            ("writing", "Importing"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="checking",
                        max_length=9,
                    ),
                ),
                ("detail", models.TextField(blank=True, help_text="Why it failed or was cancelled.")),
                (
                    "checks",
                    models.IntegerField(
                        default=0, help_text="How often checking began. Only the latest may record anything."
                    ),
                ),
                ("checked_bytes", models.BigIntegerField(default=0)),
                ("summary", models.JSONField(default=dict)),
                ("written", models.BigIntegerField(default=0, help_text="Rows.")),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("changed_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "cleared",
                    models.BooleanField(
                        default=False, help_text="Whether all that it held about people has been deleted."
                    ),
                ),
            ],
            options={
                "default_permissions": ("add", "view"),
                "indexes": [
                    models.Index(condition=models.Q(("cleared", False)), fields=["status"], name="notifier_import_open")
                ],
            },
        ),
        migrations.CreateModel(
            name="ImportBatch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("rows", models.IntegerField()),
                ("patches", models.TextField()),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="batches",
                        to="notifier_campaigns.import",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ImportFault",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("line", models.IntegerField()),
                ("problem", models.TextField()),
                ("cells", models.JSONField()),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="faults",
                        to="notifier_campaigns.import",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ImportPiece",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data", models.BinaryField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pieces",
                        to="notifier_campaigns.import",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddIndex(
            model_name="campaign",
            index=models.Index(
                condition=models.Q(("cancel_key__isnull", False)),
                fields=["cancel_key"],
                name="notifier_campaign_cancel",
            ),
        ),
        migrations.AddIndex(
            model_name="campaign",
            index=models.Index(
                condition=models.Q(("series", None), ("topic", "")), fields=["id"], name="notifier_campaign_listed"
            ),
        ),
        migrations.AddConstraint(
            model_name="campaign",
            constraint=models.UniqueConstraint(fields=("topic", "event_id"), name="notifier_campaign_once"),
        ),
        migrations.AddIndex(
            model_name="importbatch",
            index=models.Index(fields=["job", "id"], name="notifier_import_batch"),
        ),
        migrations.AddIndex(
            model_name="importfault",
            index=models.Index(fields=["job", "line"], name="notifier_import_fault"),
        ),
    ]
