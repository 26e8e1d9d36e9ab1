from django.db import migrations

# No model has this table, so `flush` leaves it, and links that were sent stay good. Two UUIDs hold 244 random bits.
LINK_KEY = """
    CREATE TABLE notifier_recipients_link_key (key bytea PRIMARY KEY);
    INSERT INTO notifier_recipients_link_key VALUES (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()))
"""
LONG_IDS = r"""
    CREATE INDEX notifier_recipient_long_id
    ON notifier_recipients_recipient (sha256(decode(replace(user_id, E'\\', E'\\\\'), 'escape')))
    WHERE octet_length(user_id) > 255
"""


class Migration(migrations.Migration):
    dependencies = [("notifier_recipients", "0001_initial")]
    operations = [
        migrations.RunSQL(LINK_KEY, "DROP TABLE notifier_recipients_link_key"),
        migrations.RunSQL(LONG_IDS, "DROP INDEX notifier_recipient_long_id"),
    ]
