"""The format of Mynah 0.2. Once released, it never changes."""

from collections import defaultdict
from itertools import groupby

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_waiting()
    _add_ledger_position()
    _replace_fts5_by_word_lists()


def _add_waiting() -> None:
    op.add_column("inbox", sa.Column("waiting_since", sa.Double()))
    op.add_column("outbox", sa.Column("waiting_since", sa.Double()))
    op.add_column("outbox", sa.Column("series", sa.Text()))
    op.add_column("outbox", sa.Column("merged", ID, nullable=False, server_default="0"))


def _add_ledger_position() -> None:
    counts = (
        sa.Column(name, ID, nullable=False) for name in ("generation", "erasures", "receipts", "table_oid")
    )
    op.create_table("ledger_position", sa.Column("home", sa.Text(), primary_key=True), *counts)


def _replace_fts5_by_word_lists() -> None:
    db = op.get_bind()
    if db.dialect.name != "sqlite":
        return
    for kind in ("fact", "skill", "message"):
        op.execute(f"DROP TRIGGER {kind}_words_delete")
        op.execute(f"DROP TABLE {kind}_words")
        op.execute(f"DROP TABLE IF EXISTS new_{kind}_words")
    op.execute("DROP TABLE words_to_purge")
    op.execute(
        "CREATE TABLE word_lists (span INTEGER NOT NULL, term TEXT NOT NULL, keys TEXT NOT NULL,"
        " PRIMARY KEY (span, term)) WITHOUT ROWID"
    )
    op.execute("CREATE TABLE words_listed (shelf INTEGER PRIMARY KEY, last_key INTEGER NOT NULL)")
    op.execute("CREATE TABLE words_removed (key INTEGER PRIMARY KEY)")
    op.execute(
        "CREATE TRIGGER words_remove AFTER DELETE ON search_documents"
        " WHEN old.key <= (SELECT last_key FROM words_listed WHERE shelf = old.key >> 32 << 32)"
        " BEGIN INSERT INTO words_removed VALUES (old.key); END"
    )
    op.execute("INSERT INTO words_listed SELECT key >> 32 << 32, max(key) FROM search_documents GROUP BY 1")
    rows = db.exec_driver_sql("SELECT key, terms FROM search_documents WHERE terms != '' ORDER BY key")
    for span, in_span in groupby(rows, lambda row: row.key // 8192):
        lists = defaultdict(list)
        for key, terms in in_span:
            character = chr(0x80 + key % 8192)
            for term in set(terms.split()):
                lists[term].append(character)
        listed = [(span, term, "".join(lists[term])) for term in sorted(lists)]
        db.exec_driver_sql("INSERT INTO word_lists VALUES (?, ?, ?)", listed)
