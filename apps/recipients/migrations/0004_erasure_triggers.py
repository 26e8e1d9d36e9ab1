from django.db import migrations

# The key is an argument so that Postgres can inline this, and reads the key once for a statement.
HASH = """
    CREATE FUNCTION notifier_hash(key bytea, name text) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
    AS $$SELECT 'erased:' || encode(sha256(key || convert_to(name, 'UTF8')), 'hex')$$
"""
# After the insert and not before it: the insert may wait for a transaction that keeps these, or may come to nothing.
GIVE_BACK = """
    CREATE FUNCTION notifier_give_back_opt_outs() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE kept notifier_recipients_keptoptouts;
    BEGIN
        SELECT * INTO kept FROM notifier_recipients_keptoptouts
        WHERE digest = notifier_hash((SELECT key FROM notifier_recipients_link_key), NEW.user_id);
        IF FOUND THEN
            DELETE FROM notifier_recipients_keptoptouts WHERE digest = kept.digest;
            UPDATE notifier_recipients_recipient SET preferences = preferences || kept.preferences
            WHERE user_id = NEW.user_id;
        END IF;
        RETURN NULL;
    END$$;
    CREATE TRIGGER notifier_give_back_opt_outs AFTER INSERT ON notifier_recipients_recipient
    FOR EACH ROW EXECUTE FUNCTION notifier_give_back_opt_outs()
"""


class Migration(migrations.Migration):
    dependencies = [("notifier_recipients", "0003_search")]
    operations = [
        migrations.RunSQL(HASH, "DROP FUNCTION notifier_hash"),
        migrations.RunSQL([GIVE_BACK], "DROP FUNCTION notifier_give_back_opt_outs CASCADE"),
    ]
