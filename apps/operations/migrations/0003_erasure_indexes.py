from django.db import migrations


def index(name: str, definition: str) -> migrations.RunSQL:
    return migrations.RunSQL(f"CREATE INDEX {name} ON {definition}", f"DROP INDEX {name}")


class Migration(migrations.Migration):
    """For the places that name a person, and that only erasure looks them up in."""

    dependencies = [
        ("notifier_operations", "0002_webhook_triggers"),
        ("notifier_campaigns", "0001_initial"),
        ("notifier_history", "0004_search_indexes"),
    ]
    operations = [
        index("notifier_digest_closed", "notifier_history_digest (user_id) WHERE NOT open"),
        index("notifier_campaign_cursor", "notifier_campaigns_campaign (cursor) WHERE cursor <> ''"),
        index(
            "notifier_campaign_excluded",
            """notifier_campaigns_campaign USING gin ((request::jsonb -> 'exclude'))
               WHERE ended_at IS NOT NULL AND strpos(request, '"exclude":') > 0""",
        ),
    ]
