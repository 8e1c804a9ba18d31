"""The word index on SQLite: for each term, the rows that hold it.

It is no FTS5 table, because FTS5 keeps a deleted row's terms until the whole index is built anew.
Here the keys are cut into *spans*, and a span has one list for each term, so a deletion touches one span.
A list is a text with a character for each key, in order. A partition's newest rows are in no list yet, and
are scanned. The stored column `shelf` holds a partition.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, filterfalse, islice
from typing import Any

import msgspec
from sqlalchemy import Connection, Table, event

from memory.search.documents import PARTITION_SIZE, Kind, documents, partition_of
from memory.search.query import ANY, Filter
from memory.sqlite.connections import driver
from memory.sqlite.word_spans import FIRST_CHARACTER, SPAN, as_json, character_of

MOST_UNLISTED_ROWS = 256
MOST_UNLISTED_CHARACTERS = 64_000

Lists = dict[int, list[str]]  # a term's, by span; a term that ends in `*` can have several in each

_SCHEMA = (
    """CREATE TABLE word_lists (
        span INTEGER NOT NULL, term TEXT NOT NULL, keys TEXT NOT NULL, PRIMARY KEY (span, term)
    ) WITHOUT ROWID""",
    "CREATE TABLE words_listed (shelf INTEGER PRIMARY KEY, last_key INTEGER NOT NULL)",
    "CREATE TABLE words_removed (key INTEGER PRIMARY KEY)",
    # So that erasure by `scope` or `author` cannot leave terms behind.
    """CREATE TRIGGER words_remove AFTER DELETE ON search_documents
    WHEN old.key <= (SELECT last_key FROM words_listed WHERE shelf = old.key >> 32 << 32)
    BEGIN INSERT INTO words_removed VALUES (old.key); END""",
)
_LAST_LISTED = "coalesce((SELECT last_key FROM words_listed WHERE shelf = :partition), :partition)"
_END = f":partition + {PARTITION_SIZE}"
_UNLISTED = f"FROM search_documents WHERE key > {_LAST_LISTED} AND key < {_END}"
_PARTITION_STATE = f"""SELECT {_LAST_LISTED},
    (SELECT json_group_array(json_array(key, ' ' || terms || ' ')) {_UNLISTED}),
    (SELECT json_group_array(key) FROM words_removed WHERE key BETWEEN :partition AND {_END})
"""
_EXTEND = """INSERT INTO word_lists VALUES (?, ?, ?)
    ON CONFLICT (span, term) DO UPDATE SET keys = keys || excluded.keys"""
# Results come as one JSON text, since a thread waits for Python's lock anew at each row.
_LISTS = """SELECT json_group_array(json_array(wanted.key, span, keys))
    FROM json_each(:terms) AS wanted CROSS JOIN word_lists
    WHERE span IN (SELECT value FROM json_each(:spans)) AND term BETWEEN rtrim(wanted.value, '*')
        AND replace(wanted.value, '*', char(0x10FFFF))
"""
_LET_THROUGH = """SELECT json_group_array(json((SELECT json_group_array(key) FROM (
        SELECT d.key FROM json_each(list.value) AS found
        CROSS JOIN search_documents AS d ON d.key = found.value CROSS JOIN messages AS m ON m.id = d.item
        WHERE m.time >= :after AND m.time < :before AND NOT (m.session = :session AND m.id >= :first)
        LIMIT :limit
    )))) FROM json_each(:lists) AS list
"""


@event.listens_for(documents, "after_create")
def _create(_: Table, db: Connection, **__: Any) -> None:
    if db.dialect.name == "sqlite":
        for statement in _SCHEMA:
            db.exec_driver_sql(statement)


def last_listed(db: Connection, partition: int) -> int:
    """No key up to this one may be given out again."""
    last: int = driver(db).execute(f"SELECT {_LAST_LISTED}", {"partition": partition}).fetchone()[0]
    return last


def keep_up(db: Connection, partition: int) -> None:
    """Put the partition's newest rows in the lists, once there are enough of them."""
    raw = driver(db)
    values = {"partition": partition}
    count, characters = raw.execute(f"SELECT count(*), total(length(terms)) {_UNLISTED}", values).fetchone()
    if count < MOST_UNLISTED_ROWS and characters < MOST_UNLISTED_CHARACTERS:
        return
    rows = raw.execute(f"SELECT key, terms {_UNLISTED} ORDER BY key", values).fetchall()
    spans: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for key, terms in rows:
        lists = spans[key // SPAN]
        character = character_of(key)
        for term in set(terms.split()):
            lists[term].append(character)
    for span, lists in spans.items():
        raw.executemany(_EXTEND, [(span, term, "".join(lists[term])) for term in sorted(lists)])
    raw.execute("INSERT OR REPLACE INTO words_listed VALUES (?, ?)", (partition, rows[-1][0]))


def postings(
    db: Connection, kind: Kind, scope: int, wanted: Sequence[Sequence[str]], limit: int, only: Filter
) -> list[list[int]]:
    """It reads back from the newest rows, twice as many spans each time, until each group has enough."""
    partition = partition_of(kind, scope)
    last, unlisted, removed = driver(db).execute(_PARTITION_STATE, {"partition": partition}).fetchone()
    rows = msgspec.json.decode(unlisted)
    gone = set(msgspec.json.decode(removed))
    found: list[list[int]] = [[] for _ in wanted]
    _fill(db, [(keys, _holding(rows, group)) for keys, group in zip(found, wanted, strict=True)], limit, only)
    spans = range(last // SPAN, partition // SPAN - 1, -1) if last > partition else range(0)
    count = 1
    while spans and (short := [pair for pair in zip(found, wanted, strict=True) if len(pair[0]) < limit]):
        lists = _lists(db, {term for _, group in short for term in group}, spans[:count])
        # Rows after `last` have been listed since they were read whole.
        matches = [(keys, _in_all([lists[term] for term in group], last, gone)) for keys, group in short]
        _fill(db, matches, limit, only)
        spans = spans[count:]
        count *= 2
    return found


def _holding(rows: list[tuple[int, str]], group: Sequence[str]) -> Iterator[int]:
    for term in group:
        needle = f" {term[:-1]}" if term.endswith("*") else f" {term} "
        rows = [row for row in rows if needle in row[1]]
    return iter(sorted((key for key, _ in rows), reverse=True))


def _lists(db: Connection, terms: set[str], spans: range) -> dict[str, Lists]:
    found: dict[str, Lists] = {term: defaultdict(list) for term in terms}
    values = {"terms": as_json(list(found)), "spans": as_json(list(spans))}
    by_place = list(found.values())
    for place, span, keys in msgspec.json.decode(driver(db).execute(_LISTS, values).fetchone()[0]):
        by_place[place][span].append(keys)
    return found


def _in_all(terms: list[Lists], last: int, gone: set[int]) -> Iterator[int]:
    """Newest first, and only as many as are asked for."""

    def in_span(span: int) -> Iterator[int]:
        first, *others = (lists[span] for lists in terms)
        characters: Sequence[str] = first[0]
        if others or len(first) > 1:
            characters = sorted(set("".join(first)).intersection(*map("".join, others)))
        return map((span * SPAN - FIRST_CHARACTER).__add__, map(ord, reversed(characters)))

    spans = sorted(set(terms[0]).intersection(*terms[1:]), reverse=True)
    keys = dropwhile(last.__lt__, chain.from_iterable(map(in_span, spans)))
    return filterfalse(gone.__contains__, keys) if gone else keys


def _fill(db: Connection, wanted: list[tuple[list[int], Iterator[int]]], limit: int, only: Filter) -> None:
    """Fill each list from its candidates, with those that the filter lets through."""
    count = limit
    while wanted:
        tried = passed = [list(islice(candidates, count)) for _, candidates in wanted]
        if only != ANY and any(tried):
            values = {"lists": as_json(tried), "limit": limit} | only.parameters
            passed = msgspec.json.decode(driver(db).execute(_LET_THROUGH, values).fetchone()[0])
        for (keys, _), more in zip(wanted, passed, strict=True):
            keys += more[: limit - len(keys)]
        unfinished = zip(wanted, tried, strict=True)
        wanted = [pair for pair, some in unfinished if len(some) == count and len(pair[0]) < limit]
        count *= 2
