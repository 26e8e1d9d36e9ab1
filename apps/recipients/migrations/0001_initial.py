import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Device",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "platform",
                    models.CharField(choices=[("fcm", "fcm"), ("apns", "apns"), ("webpush", "webpush")], max_length=8),
                ),
                ("token", models.TextField(db_collation="C")),
                ("keys", models.JSONField(blank=True, help_text="A Web Push subscription's public keys.", null=True)),
                ("app_version", models.TextField(blank=True, db_default="", default="")),
                ("last_seen_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("disabled_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="ErasedAddress",
            fields=[
                ("digest", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("erased_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="KeptOptOuts",
            fields=[
                (
                    "digest",
                    models.TextField(
                        db_collation="C",
                        help_text="The keyed hash of their user id.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("preferences", models.JSONField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Recipient",
            fields=[
                ("user_id", models.CharField(db_collation="C", max_length=255, primary_key=True, serialize=False)),
                ("name", models.TextField(blank=True, db_default="", default="")),
                ("email", models.TextField(blank=True, db_default="", default="")),
                (
                    "email_key",
                    models.TextField(blank=True, db_collation="C", db_default="", default="", editable=False),
                ),
                ("phone", models.TextField(blank=True, db_collation="C", db_default="", default="")),
                ("locale", models.TextField(blank=True, db_default="", default="")),
                ("timezone", models.TextField(blank=True, db_default="", default="")),
                ("attributes", models.JSONField(blank=True, db_default={}, default=dict)),
                ("preferences", models.JSONField(blank=True, db_default={}, default=dict)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False),
                ),
            ],
            options={
                "permissions": [
                    ("opt_out_recipient", "Can record an opt-out"),
                    ("lift_block", "Can lift a bounce block"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Reply",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("address_key", models.TextField(db_collation="C")),
                ("text", models.TextField()),
                (
                    "meaning",
                    models.CharField(
                        blank=True, help_text="STOP, START, HELP, or empty for anything else.", max_length=5
                    ),
                ),
                ("provider", models.TextField()),
                ("provider_id", models.TextField()),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
            options={
                "verbose_name_plural": "replies",
            },
        ),
        migrations.CreateModel(
            name="StaffAction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("resend", "Resent"),
                            ("cancel", "Cancelled"),
                            ("opt_out", "Opt-out recorded"),
                            ("lift", "Block lifted"),
                        ],
                        max_length=7,
                    ),
                ),
                ("staff", models.TextField(help_text="Their user name, which outlasts their account.")),
                ("note", models.TextField()),
                ("detail", models.TextField()),
                ("user_id", models.TextField(db_collation="C", null=True)),
                ("address_key", models.TextField(db_collation="C", null=True)),
                ("notification_id", models.UUIDField(null=True)),
                ("delivery_id", models.UUIDField(help_text="The one that was resent.", null=True)),
                ("resent_as", models.UUIDField(help_text="The new notification.", null=True)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Subscriber",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("topic", models.TextField(db_collation="C")),
            ],
        ),
        migrations.CreateModel(
            name="Block",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("address_key", models.TextField(db_collation="C")),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("bounced", "does not exist or cannot receive"),
                            ("complained", "reported a message as spam"),
                            ("unsubscribed", "unsubscribed at the provider"),
                            ("stop", "replied STOP"),
                        ],
                        max_length=12,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "lifted_at",
                    models.DateTimeField(
                        help_text="A lifted block is kept, so that old news cannot restore it.", null=True
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("address_key", "reason"), name="notifier_block_once")],
            },
        ),
        migrations.CreateModel(
            name="ConsentChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_id", models.TextField(db_collation="C", null=True)),
                ("address_key", models.TextField(db_collation="C", null=True)),
                ("setting", models.TextField()),
                ("before", models.JSONField(null=True)),
                ("after", models.JSONField(null=True)),
                ("source", models.TextField()),
                (
                    "origin",
                    models.TextField(db_collation="C", db_default="", help_text="The campaign whose link was used."),
                ),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
            options={
                "indexes": [
                    models.Index(fields=["user_id", "id"], name="notifier_consent_person"),
                    models.Index(fields=["address_key", "id"], name="notifier_consent_address"),
                    models.Index(
                        condition=models.Q(("origin", ""), _negated=True),
                        fields=["origin"],
                        name="notifier_consent_origin",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="FormerAddress",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_id", models.TextField(db_collation="C")),
                ("address_key", models.TextField(db_collation="C")),
                ("ended_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(fields=["address_key"], name="notifier_former_address")],
                "constraints": [
                    models.UniqueConstraint(fields=("user_id", "address_key"), name="notifier_former_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Location",
            fields=[
                (
                    "recipient",
                    models.OneToOneField(
                        db_column="user_id",
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="notifier_recipients.recipient",
                    ),
                ),
                ("lat", models.FloatField()),
                ("lng", models.FloatField()),
                ("cell", models.BigIntegerField(help_text="Its H3 cell.")),
                ("reported_at", models.DateTimeField()),
            ],
        ),
        migrations.AddIndex(
            model_name="recipient",
            index=models.Index(
                condition=models.Q(("email_key", ""), _negated=True),
                fields=["email_key"],
                name="notifier_recipient_email",
            ),
        ),
        migrations.AddIndex(
            model_name="recipient",
            index=models.Index(
                condition=models.Q(("phone", ""), _negated=True), fields=["phone"], name="notifier_recipient_phone"
            ),
        ),
        migrations.AddField(
            model_name="device",
            name="recipient",
            field=models.ForeignKey(
                db_column="user_id",
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                to="notifier_recipients.recipient",
            ),
        ),
        migrations.AddIndex(
            model_name="reply",
            index=models.Index(fields=["address_key"], name="notifier_reply_from"),
        ),
        migrations.AddConstraint(
            model_name="reply",
            constraint=models.UniqueConstraint(fields=("provider", "provider_id"), name="notifier_reply_once"),
        ),
        migrations.AddIndex(
            model_name="staffaction",
            index=models.Index(fields=["user_id", "id"], name="notifier_action_person"),
        ),
        migrations.AddIndex(
            model_name="staffaction",
            index=models.Index(fields=["address_key", "id"], name="notifier_action_address"),
        ),
        migrations.AddField(
            model_name="subscriber",
            name="recipient",
            field=models.ForeignKey(
                db_column="user_id",
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                to="notifier_recipients.recipient",
            ),
        ),
        migrations.AddIndex(
            model_name="location",
            index=models.Index(fields=["cell"], name="notifier_location_cell"),
        ),
        migrations.AddIndex(
            model_name="device",
            index=models.Index(fields=["recipient"], name="notifier_device_owner"),
        ),
        migrations.AddConstraint(
            model_name="device",
            constraint=models.UniqueConstraint(fields=("token",), name="notifier_device_one_owner"),
        ),
        migrations.AddIndex(
            model_name="subscriber",
            index=models.Index(fields=["recipient"], name="notifier_subscriber_person"),
        ),
        migrations.AddConstraint(
            model_name="subscriber",
            constraint=models.UniqueConstraint(fields=("topic", "recipient"), name="notifier_subscriber_once"),
        ),
    ]
