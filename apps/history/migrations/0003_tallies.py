from django.db import migrations

KEY = "version_id, campaign_id, channel, status, reason"


def tally(rows: str) -> str:
    """`rows` are deliveries, each with a `sign`."""
    return f"""
        INSERT INTO notifier_history_tallychange (hour, {KEY}, provider, deliveries, opened, clicked)
        SELECT to_timestamp(('x' || encode(millisecond, 'hex'))::bit(48)::bigint / 3600000 * 3600) AS hour,
               {KEY}, coalesce(provider, ''), sum(deliveries), sum(opened), sum(clicked)
        FROM (
            SELECT substr(uuid_send(id), 1, 6) AS millisecond, {KEY}, provider, sum(sign) AS deliveries,
                   sum(sign * (opened_at IS NOT NULL)::int) AS opened, sum(sign * (clicked_at IS NOT NULL)::int) AS clicked
            FROM ({rows}) signed GROUP BY millisecond, {KEY}, provider
        ) changed
        GROUP BY hour, {KEY}, provider HAVING (sum(deliveries), sum(opened), sum(clicked)) <> (0, 0, 0)
    """


def trigger(verb: str, tables: str, rows: str) -> migrations.RunSQL:
    name = f"notifier_tally_{verb}"
    function = f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {tally(rows)}; RETURN NULL; END$$"
    fire = f"CREATE TRIGGER {name} AFTER {verb} ON notifier_history_delivery REFERENCING {tables} EXECUTE FUNCTION {name}()"
    return migrations.RunSQL([function, fire], [f"DROP FUNCTION {name} CASCADE"])


ADDED, REMOVED = "SELECT *, 1 AS sign FROM added", "SELECT *, -1 AS sign FROM removed"


class Migration(migrations.Migration):
    dependencies = [("notifier_history", "0002_partitions")]
    operations = [
        trigger("insert", "NEW TABLE AS added", ADDED),
        trigger("update", "OLD TABLE AS removed NEW TABLE AS added", f"{ADDED} UNION ALL {REMOVED}"),
        # What had ended stays counted when its history goes; what was still waiting never will end.
        trigger("delete", "OLD TABLE AS removed", f"{REMOVED} WHERE status = 'queued'"),
        migrations.RunSQL(
            """ALTER TABLE notifier_history_tallychange SET (
                autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false)""",
            migrations.RunSQL.noop,
        ),
    ]
