"""The state of scrubbing, which all nodes share: whether a run is wanted, and which tables have lost rows.

A trigger marks a table at its first update or deletion, since any earlier version of a row may hold words
that are removed later. The tables and triggers are made by the first scrub, so until then they cost nothing.
"""

from sqlalchemy import Connection

from memory import ledger
from memory.postgres.connections import WRITE_LOCK

COOL_DOWN = 4  # times as long as a run took, before the next begins
# Marks are not unique, or two writes that made the same one would wait for each other.
_CREATE = """
    CREATE TABLE scrub_state AS
        SELECT false AS wanted, false AS begun, now() AS ended, interval '0' AS took;
    CREATE TABLE scrub_marks (name text, begun boolean);
    CREATE INDEX ON scrub_marks (name, begun);
    CREATE OR REPLACE FUNCTION mark_for_scrub() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO scrub_marks SELECT TG_TABLE_NAME, false
        WHERE NOT EXISTS (SELECT FROM scrub_marks WHERE name = TG_TABLE_NAME AND NOT begun);
        RETURN NULL;
    END $$
"""
# The queue holds no text, and its heartbeats must go on.
_TABLES = f"""
    SELECT oid, relname FROM pg_class WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'
        AND relname !~ '^(procrastinate_.*|scrub_.*|leases|alembic_version|{ledger.position.name})$'
"""
EXISTS = "SELECT 1 WHERE to_regclass('scrub_state') IS NOT NULL"
# No row if no run is pending. A clock that was set back does not lengthen the cool-down.
COOL_DOWN_LEFT = f"""
    SELECT extract(epoch FROM {COOL_DOWN} * took - greatest(now() - ended, '0'))::float
    FROM scrub_state WHERE wanted OR begun
"""
WATCH_NEW_TABLES = f"""
    SELECT format($$
        CREATE TRIGGER mark_for_scrub AFTER UPDATE OR DELETE ON %I
        FOR EACH ROW EXECUTE FUNCTION mark_for_scrub();
        INSERT INTO scrub_marks VALUES (%L, false)
    $$, relname, relname) FROM ({_TABLES}) AS tables
    WHERE oid NOT IN (SELECT tgrelid FROM pg_trigger WHERE tgname = 'mark_for_scrub')
"""
# What changes from here on is marked anew. Rows whose insert was rolled back show only in the statistics.
BEGIN = f"""
    SELECT pg_advisory_xact_lock({WRITE_LOCK});
    INSERT INTO scrub_marks SELECT relname, true FROM ({_TABLES}) AS tables
    WHERE relname IN (SELECT name FROM scrub_marks) OR pg_stat_get_dead_tuples(oid) > 0;
    DELETE FROM scrub_marks WHERE NOT begun;
    UPDATE scrub_state SET wanted = false, begun = true
"""
DUE = f"""
    SELECT relname, pg_total_relation_size(oid) FROM ({_TABLES}) AS tables
    WHERE relname IN (SELECT name FROM scrub_marks WHERE begun)
"""
TABLE_DONE = "DELETE FROM scrub_marks WHERE name = %s AND begun"
END = "UPDATE scrub_state SET begun = false, ended = now(), took = make_interval(secs => %s)"


def request(db: Connection) -> None:
    """It is stored, so the run happens even if this process ends first."""
    if not db.exec_driver_sql(EXISTS).first():
        db.exec_driver_sql(_CREATE)
    db.exec_driver_sql("UPDATE scrub_state SET wanted = true WHERE NOT wanted")
