from django.db import migrations

WANTED = "ARRAY(SELECT jsonb_array_elements_text(events) FROM notifier_operations_webhookendpoint WHERE enabled)"


def trigger(name: str, on: str, kind: str, changes: str) -> migrations.RunSQL:
    """`changes` gives each one's `id`, its `event`, and the `note` that a parcel keeps of it.

    It only inserts, so that no writer waits for another. A parcel's id starts with f, which puts it after every
    time-ordered id in the waiting room.
    """
    function = f"""
        CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE wanted text[] := {WANTED};
        BEGIN
            IF cardinality(wanted) > 0 THEN
                WITH parcel AS (
                    INSERT INTO notifier_operations_webhookparcel (id, kind, changes, at)
                    SELECT ('f' || substr(gen_random_uuid()::text, 2))::uuid, '{kind}', json_agg(note)::text, clock_timestamp()
                    FROM (
                        SELECT note, (row_number() OVER (ORDER BY id) - 1) / 500 AS part
                        FROM ({changes}) changed WHERE event = ANY(wanted)
                    ) parted
                    GROUP BY part RETURNING id, at
                )
                INSERT INTO notifier_delivery_waiting (id, track, due_at) SELECT id, 'webhooks.low', at FROM parcel;
            END IF;
            RETURN NULL;
        END$$
    """
    fire = f"CREATE TRIGGER {name} AFTER {on} EXECUTE FUNCTION {name}()"
    return migrations.RunSQL([function, fire], [f"DROP FUNCTION {name} CASCADE"])


def states(rows: str) -> str:
    return (
        f"SELECT id, 'delivery.' || status AS event, json_build_array(id, status, reason) AS note FROM ({rows}) state"
    )


ADDED, REMOVED = (f"SELECT id, status, reason FROM {table}" for table in ("added", "removed"))


class Migration(migrations.Migration):
    dependencies = [
        ("notifier_operations", "0001_initial"),
        ("notifier_delivery", "0002_vacuum"),
        ("notifier_history", "0004_search_indexes"),
        ("notifier_recipients", "0004_erasure_triggers"),
    ]
    operations = [
        trigger(
            "notifier_webhook_planned",
            "INSERT ON notifier_history_delivery REFERENCING NEW TABLE AS added",
            "delivery",
            states(ADDED),
        ),
        # Not a join: workers turn hash and merge joins off, which would leave a loop within a loop.
        trigger(
            "notifier_webhook_changed",
            "UPDATE ON notifier_history_delivery REFERENCING OLD TABLE AS removed NEW TABLE AS added",
            "delivery",
            states(f"{ADDED} EXCEPT {REMOVED}"),
        ),
        trigger(
            "notifier_webhook_consent",
            "INSERT ON notifier_recipients_consentchange REFERENCING NEW TABLE AS added",
            "consent",
            "SELECT id, 'consent.changed' AS event, id AS note FROM added",
        ),
        migrations.RunSQL(
            """ALTER TABLE notifier_operations_webhookcall SET (
                autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000, vacuum_truncate = false)""",
            migrations.RunSQL.noop,
        ),
    ]
