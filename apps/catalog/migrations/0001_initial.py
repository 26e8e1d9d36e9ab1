import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Category",
            fields=[
                ("edited_by", models.TextField(db_default="", default="", editable=False)),
                ("edited_at", models.DateTimeField(editable=False, null=True)),
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[("transactional", "Transactional"), ("marketing", "Marketing"), ("social", "Social")],
                        max_length=20,
                    ),
                ),
                ("defaults", models.JSONField(default=dict)),
                ("caps", models.JSONField(default=dict)),
                ("imported", models.JSONField(editable=False, null=True)),
            ],
            options={
                "verbose_name_plural": "categories",
                "ordering": ("key",),
            },
        ),
        migrations.CreateModel(
            name="Layout",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("edited_by", models.TextField(db_default="", default="", editable=False)),
                ("edited_at", models.DateTimeField(editable=False, null=True)),
                ("key", models.CharField(max_length=100, unique=True)),
                (
                    "format",
                    models.CharField(choices=[("html", "HTML"), ("mjml", "MJML")], default="html", max_length=4),
                ),
                ("source", models.TextField()),
                ("live", models.JSONField(editable=False, null=True)),
                ("imported", models.JSONField(editable=False, null=True)),
            ],
            options={
                "ordering": ("key",),
            },
        ),
        migrations.CreateModel(
            name="Tester",
            fields=[
                (
                    "staff",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("phone", models.TextField(default="")),
                ("user_id", models.TextField(default="")),
                ("notification_id", models.UUIDField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Template",
            fields=[
                ("edited_by", models.TextField(db_default="", default="", editable=False)),
                ("edited_at", models.DateTimeField(editable=False, null=True)),
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("key", models.CharField(max_length=100, unique=True)),
                (
                    "priority",
                    models.CharField(
                        choices=[("critical", "Critical"), ("high", "High"), ("normal", "Normal"), ("low", "Low")],
                        default="normal",
                        max_length=10,
                    ),
                ),
                ("content", models.JSONField(default=dict)),
                ("translated_from", models.JSONField(default=dict, editable=False)),
                ("imported", models.JSONField(editable=False, null=True)),
                (
                    "category",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="templates",
                        to="notifier_catalog.category",
                    ),
                ),
            ],
            options={
                "ordering": ("key",),
                "permissions": (("publish_template", "Can publish and roll back a template"),),
            },
        ),
        migrations.CreateModel(
            name="TemplateName",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                (
                    "template",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="names",
                        to="notifier_catalog.template",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField()),
                ("snapshot", models.JSONField()),
                ("published_at", models.DateTimeField(auto_now_add=True)),
                ("published_by", models.TextField(blank=True)),
                (
                    "template",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="notifier_catalog.template",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="template",
            name="live",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="notifier_catalog.version",
            ),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(
                condition=models.Q(("number", 0), _negated=True),
                fields=("template", "number"),
                name="notifier_version_number",
            ),
        ),
    ]
