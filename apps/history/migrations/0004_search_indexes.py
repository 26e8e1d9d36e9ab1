from django.db import migrations

KIND = """
    CREATE FUNCTION notifier_kind(version_id int, campaign_id uuid, channel text, status text) RETURNS int
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS 'SELECT hashtext(channel || status) # version_id # coalesce(uuid_hash(campaign_id), 0)'
"""


def index(name: str, table: str, keys: str, where: str) -> migrations.RunSQL:
    return migrations.RunSQL(
        f"CREATE INDEX {name} ON notifier_history_{table} ({keys}) WHERE {where}", f"DROP INDEX {name}"
    )


class Migration(migrations.Migration):
    """An ordinary message enters none of these when it is accepted or planned."""

    dependencies = [("notifier_history", "0003_tallies")]
    operations = [
        migrations.RunSQL(KIND, "DROP FUNCTION notifier_kind"),
        index(
            "notifier_delivery_kind",
            "delivery",
            "notifier_kind(version_id, campaign_id, channel, status), id",
            "status <> 'queued' OR reason <> ''",
        ),
        index(
            "notifier_delivery_vendor_id",
            "delivery",
            "hashtext(provider_id)",
            "provider_id IS NOT NULL AND channel <> 'sms'",
        ),
        index(
            "notifier_notification_to_email",
            "notification",
            "lower(overrides #>> '{to,email}'), id",
            "overrides #>> '{to,email}' IS NOT NULL",
        ),
        index(
            "notifier_notification_to_phone",
            "notification",
            "(overrides #>> '{to,sms}'), id",
            "overrides #>> '{to,sms}' IS NOT NULL",
        ),
    ]
