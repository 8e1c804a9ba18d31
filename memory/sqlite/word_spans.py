"""How `memory.search.word_lists` encodes a span's keys, and how a scrub purges the removed ones."""

import msgspec
from sqlalchemy import Connection

from memory.sqlite.connections import driver

SPAN = 8192  # keys; this and the next are part of the stored format
FIRST_CHARACTER = 0x80


class Purge(msgspec.Struct):
    """Takes one span's removed rows out of its lists: `strike` all the terms, then `finish`."""

    span: int
    keys: list[int]
    terms: list[str]  # those whose lists name any of the keys

    def strike(self, db: Connection, terms: list[str]) -> None:
        raw = driver(db)
        values = (self.span, as_json(terms))
        theirs = "span = ? AND term IN (SELECT value FROM json_each(?))"
        without = dict.fromkeys(ord(character_of(key)) for key in self.keys)
        listing = f"SELECT json_group_object(term, keys) FROM word_lists WHERE {theirs}"
        lists = msgspec.json.decode(raw.execute(listing, values).fetchone()[0])
        kept = {term: rest for term, keys in lists.items() if (rest := keys.translate(without))}
        raw.execute(f"DELETE FROM word_lists WHERE {theirs}", values)
        raw.execute(
            "INSERT INTO word_lists SELECT ?, key, value FROM json_each(?)", (self.span, as_json(kept))
        )

    def finish(self, db: Connection) -> None:
        done = "DELETE FROM words_removed WHERE key IN (SELECT value FROM json_each(?))"
        driver(db).execute(done, [as_json(self.keys)])


def next_purge(db: Connection) -> Purge | None:
    raw = driver(db)
    if (first := raw.execute("SELECT min(key) FROM words_removed").fetchone()[0]) is None:
        return None
    span = first // SPAN
    removed = "SELECT json_group_array(key) FROM words_removed WHERE key BETWEEN ? AND ?"
    keys = msgspec.json.decode(raw.execute(removed, (first, (span + 1) * SPAN - 1)).fetchone()[0])
    characters = set(map(character_of, keys))
    listing = "SELECT json_group_object(term, keys) FROM word_lists WHERE span = ?"
    lists = msgspec.json.decode(raw.execute(listing, [span]).fetchone()[0])
    return Purge(span, keys, [term for term, listed in lists.items() if not characters.isdisjoint(listed)])


def character_of(key: int) -> str:
    return chr(FIRST_CHARACTER + key % SPAN)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
