import json

import pytest
from sqlalchemy import select

from memory.chats import imports
from memory.scopes import OPERATOR
from memory.transcripts import messages

LINE = {
    "id": "a",
    "conversation": "home",
    "session": 1,
    "sender": "Zoë",
    "time": "2025-03-01T14:30:00+01:00",
    "text": "one",
}


def lines(*changes):
    return "".join(json.dumps(LINE | change, ensure_ascii=False) + "\n" for change in changes)


@pytest.fixture
def add(store, tmp_path):
    def add(content):
        path = tmp_path / "chats.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return imports.add(store, OPERATOR, imports.read_json_lines(path))

    return add


def stored(store):
    with store.reading() as db:
        return db.execute(select(messages).order_by(messages.c.id)).all()


def test_a_file_as_windows_saves_it_is_read(add, store):
    content = lines({}, {"id": 2, "time": 1740835860, "text": "two\u2028lines"}).replace("\n", "\r\n\r\n")
    assert add("\ufeff" + content.rstrip()) == (2, 0)
    assert [(row.source_id, row.sender, row.time, row.text) for row in stored(store)] == [
        ("a", "Zoë", 1740835800, "one"),
        ("2", "Zoë", 1740835860, "two\u2028lines"),
    ]


def test_importing_again_adds_only_what_is_new(add, store, monkeypatch):
    monkeypatch.setattr(imports, "CHUNK", 2)
    add(lines({}))
    assert add(lines({}, {"id": "b"}, {"id": "c"}, {"id": "d"}, {"conversation": "work"})) == (4, 1)
    assert [(row.session, row.source_id) for row in stored(store)] == [
        (1, "a"),
        (1, "b"),
        (1, "c"),
        (1, "d"),
        (2, "a"),
    ]


def test_interleaved_sessions_are_stored_apart_and_in_order_of_time(add, store):
    add(lines({"time": 30}, {"id": "b", "session": 2, "time": 20}, {"id": "c", "time": 10}))
    assert [row.source_id for row in stored(store)] == ["c", "a", "b"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"id": "b", "text": "cut', "truncated"),
        (b'{"id": "b", "sender": "Z", "time": 1}', "`text`"),
        (lines({"id": "b", "time": "01/02/2025"}).encode(), "01/02/2025"),
        (lines({"id": "b", "time": 1740835800000}).encode(), "seconds since 1970"),
        (lines({"text": "another"}).encode(), "has the id 'a'"),
        (b"[]", "one JSON object"),
        (b"x" * 2_000_001, "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_nothing_is_stored(add, store, bad, cause):
    with pytest.raises(imports.BadImport, match=f"^line 2: .*{cause}"):
        add(lines({}).encode() + bad)
    assert stored(store) == []
