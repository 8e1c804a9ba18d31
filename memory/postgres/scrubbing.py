"""Writes PostgreSQL's tables anew, which is the only way to get a deleted row out of their files.

`VACUUM FULL` locks a table for as long as it takes. So a large one is copied while it stays in use, a trigger
notes which rows change meanwhile, and only the last of those and the swap are done under the lock.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import psycopg
from psycopg import sql

from memory.postgres import scrub_log
from memory.postgres.connections import WRITE_LOCK

Session = psycopg.AsyncConnection[Any]
SCRUB_LOCK = WRITE_LOCK + 1
SMALL_BYTES = 2 << 20  # with its indexes
STAGING = "mynah_scrub"  # the schema that holds a copy until it is whole
LOCK_TIMEOUT = "50ms"  # those who want the table wait behind a scrub that waits for it
PAUSE = 0.05
LOCK_PAUSE = 0.25
FEW_CHANGES = 100
_OLDER_SNAPSHOTS = """
    SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()
        AND backend_type = 'client backend' AND age(backend_xmin) > age(%s::text::xid)
"""
_STALE_SAMPLES = """
    SELECT 1 FROM pg_stats, pg_class WHERE schemaname = current_schema() AND tablename = %(table)s
        AND pg_class.oid = quote_ident(%(table)s)::regclass AND reltuples = 0
"""
_KEY = """
    SELECT string_agg(quote_ident(attname), ', ') FROM pg_index, pg_attribute
    WHERE indrelid = %(table)s::regclass AND indisprimary AND attrelid = indrelid AND attnum = ANY(indkey)
"""
# Each of these gives statements.
_INDEXES = f"""
    SELECT format('ALTER TABLE {STAGING}.%%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname,
        pg_get_constraintdef(oid))
    FROM pg_constraint WHERE conrelid = %(table)s::regclass AND contype IN ('p', 'u')
    UNION ALL
    SELECT regexp_replace(pg_get_indexdef(indexrelid), ' ON [^.]+', ' ON {STAGING}') FROM pg_index
    WHERE indrelid = %(table)s::regclass AND indexrelid NOT IN
        (SELECT conindid FROM pg_constraint WHERE conrelid = indrelid AND contype != 'f')
"""
_ATTACHMENTS = """
    SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
        format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s NOT VALID', conrelid::regclass, conname,
            replace(pg_get_constraintdef(oid), ' NOT VALID', ''))
    FROM pg_constraint WHERE contype = 'f' AND %(table)s::regclass IN (conrelid, confrelid)
    UNION ALL
    SELECT format('ALTER SEQUENCE %%s OWNED BY NONE', sequence),
        format('ALTER SEQUENCE %%s OWNED BY %%s.%%I', sequence, attrelid::regclass, attname)
    FROM pg_attribute, pg_get_serial_sequence(attrelid::regclass::text, attname) AS sequence
    WHERE attrelid = %(table)s::regclass AND attnum > 0 AND NOT attisdropped AND sequence IS NOT NULL
    UNION ALL
    SELECT '', pg_get_triggerdef(oid) FROM pg_trigger
    WHERE tgrelid = %(table)s::regclass AND NOT tgisinternal AND tgname != 'note_change'
    UNION ALL
    SELECT '', format('GRANT %%s ON %%s TO %%s', privilege_type, oid::regclass,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_class, aclexplode(relacl) WHERE oid = %(table)s::regclass
"""


async def scrub(conninfo: str) -> None:
    """One run, if one is pending. It serves all requests made until the cool-down after the last ends."""
    async with await psycopg.AsyncConnection.connect(conninfo, autocommit=True) as db:
        if not await _rows(db, scrub_log.EXISTS):
            return
        # A query that waited for the lock would hold a snapshot, which the run that has it would wait for.
        while await _rows(db, f"SELECT 1 WHERE NOT pg_try_advisory_lock({SCRUB_LOCK})"):
            await asyncio.sleep(LOCK_PAUSE)
        for (cool_down,) in await _rows(db, scrub_log.COOL_DOWN_LEFT):
            await asyncio.sleep(cool_down)
            began = time.monotonic()
            await _rewrite_changed_tables(db)
            await _retrying(partial(db.execute, scrub_log.END, [time.monotonic() - began]))


async def _rewrite_changed_tables(db: Session) -> None:
    await db.execute(f"SET lock_timeout = '{LOCK_TIMEOUT}'")
    await _retrying(partial(_drop_staging, db))
    for (statement,) in await _rows(db, scrub_log.WATCH_NEW_TABLES):
        await _retrying(partial(db.execute, statement))
    await _retrying(partial(db.execute, scrub_log.BEGIN))
    await _wait_for_readers(db)
    for table, size in await _rows(db, scrub_log.DUE):
        name = sql.Identifier(table).as_string()
        if size <= SMALL_BYTES:
            await _retrying(partial(db.execute, f"VACUUM (FULL, ANALYZE) {name}"))
        # ANALYZE keeps the samples of a table that has become empty.
        if size > SMALL_BYTES or await _rows(db, _STALE_SAMPLES, {"table": table}):
            await _replace_by_copy(db, name)
        await db.execute(scrub_log.TABLE_DONE, [table])
    await _wait_for_readers(db)
    await _retrying(partial(db.execute, "VACUUM FULL pg_statistic"))  # it has held samples of the rows


async def _replace_by_copy(db: Session, table: str) -> None:
    named = {"table": table}
    [(key,)] = await _rows(db, _KEY, named)
    [(schema,)] = await _rows(db, "SELECT quote_ident(current_schema)")
    copy, changes = f"{STAGING}.{table}", f"{STAGING}.changes"

    async def catch_up() -> int:
        """One snapshot serves all three statements, so a change is either applied or stays noted."""
        noted = f"({key}) IN (SELECT * FROM {changes})"
        await db.execute(f"DELETE FROM {copy} WHERE {noted}")
        await db.execute(f"INSERT INTO {copy} SELECT * FROM {table} WHERE {noted}")
        return (await db.execute(f"DELETE FROM {changes}")).rowcount

    async def swap() -> None:
        async with db.transaction():
            await db.execute(f"SELECT pg_advisory_xact_lock({WRITE_LOCK}); LOCK {table}")
            await catch_up()
            attachments = await _rows(db, _ATTACHMENTS, named)
            moving = [f"DROP TABLE {table}", f"ALTER TABLE {copy} SET SCHEMA {schema}"]
            steps = [*(detach for detach, _ in attachments), *moving, *(attach for _, attach in attachments)]
            await db.execute(";".join(steps))
            await _drop_staging(db)

    keys_of = {row: ", ".join(f"{row}.{column}" for column in key.split(", ")) for row in ("OLD", "NEW")}
    watching = f"""
        CREATE SCHEMA {STAGING};
        CREATE TABLE {copy} (LIKE {table} INCLUDING ALL EXCLUDING INDEXES);
        CREATE TABLE {changes} AS SELECT {key} FROM {table} LIMIT 0;
        CREATE FUNCTION {STAGING}.note_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO {changes} VALUES ({keys_of["OLD"]}), ({keys_of["NEW"]}); RETURN NULL;
        END $$;
        CREATE TRIGGER note_change AFTER INSERT OR UPDATE OR DELETE ON {table}
        FOR EACH ROW EXECUTE FUNCTION {STAGING}.note_change()
    """
    await _retrying(partial(db.execute, watching))
    await _retrying(partial(db.execute, f"INSERT INTO {copy} SELECT * FROM {table}"))
    for (statement,) in await _rows(db, _INDEXES, named):
        await _retrying(partial(db.execute, statement))
    await _retrying(partial(db.execute, f"ANALYZE {copy}"))
    await db.execute("SET enable_seqscan = off")

    async def catch_up_and_swap() -> None:
        changed = FEW_CHANGES + 1
        while changed > FEW_CHANGES:
            async with db.transaction():
                await db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                changed = await catch_up()
        await swap()

    await _retrying(catch_up_and_swap)
    await db.execute("RESET enable_seqscan")


async def _drop_staging(db: Session) -> None:
    """With the trigger, and with any copy that an interrupted scrub has left."""
    await db.execute(f"DROP SCHEMA IF EXISTS {STAGING} CASCADE")


async def _wait_for_readers(db: Session) -> None:
    """`VACUUM FULL` keeps a deleted row that a query which is still running could see."""
    [(now,)] = await _rows(db, "SELECT pg_snapshot_xmax(pg_current_snapshot())::xid::text")
    while await _rows(db, _OLDER_SNAPSHOTS, [now]):
        await asyncio.sleep(PAUSE)


async def _retrying(work: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await work()
        except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
            await asyncio.sleep(PAUSE)
        else:
            return


async def _rows(db: Session, query: str, values: Any = None) -> list[Any]:
    return await (await db.execute(query, values)).fetchall()
