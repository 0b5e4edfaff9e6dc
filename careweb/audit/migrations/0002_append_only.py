"""Written by hand: the database itself keeps the audit trail append-only."""

from django.db import migrations

GUARD = """
CREATE FUNCTION audit_entry_stays() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE'
        OR TG_OP = 'DELETE' AND EXISTS (SELECT FROM accounts_hospital WHERE id = OLD.hospital_id)
        OR TG_OP = 'TRUNCATE' AND EXISTS (SELECT FROM accounts_hospital)
    THEN
        RAISE 'The audit trail is append-only. Entries go only with their hospital.'
            USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER append_only AFTER UPDATE OR TRUNCATE ON audit_entry
    FOR EACH STATEMENT EXECUTE FUNCTION audit_entry_stays();

-- Checked at commit, by when the hospital must be gone as well.
CREATE CONSTRAINT TRIGGER only_with_the_hospital AFTER DELETE ON audit_entry
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit_entry_stays();
"""


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]
    operations = [migrations.RunSQL([GUARD], "DROP FUNCTION audit_entry_stays CASCADE")]
