from sqlalchemy import create_engine

from memory import people, provenance, rooms, sessions, transcripts
from memory.chats import withheld
from memory.migrations import revisions
from memory.removal import holders
from memory.store import Store
from memory.transcripts import Entry


def test_a_new_line_does_not_inherit_the_copies_of_a_deleted_one(tmp_path):
    with Store.open(tmp_path / "mynah.db") as store, store.writing() as db:
        room = rooms.add(db, "telegram", "-1", "Family")
        author = people.add(db, "telegram", "7", "Member").scope

        def overhear(text):
            rooms.overhear(db, room.scope, room.address, text, rooms.Line(author, "Member", text))
            return rooms.overheard(db, room.scope, room.address)[-1]

        old = overhear("The key is under the mat")
        shown = Entry(role="user", text="Where is it?").made_from([old.source], "notes")
        transcripts.append(db, room.scope, sessions.current(db, room.scope, room.address).id, [shown])
        for gone in (old.source, shown.source):
            holders.remove(db, holders.holders()[gone.table], [gone.id])

        assert not provenance.out_of(db, rooms.lines.name, [overhear("Dinner is at six").id])


def test_somebody_who_was_erased_in_the_first_format_is_not_read_from_a_platform_again(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path}/old.db")
    with engine.begin() as db:
        revisions.upgrade(db, "0001")
        for statement in (
            "INSERT INTO scopes (id, kind) VALUES (30, 'person'), (31, 'person')",
            "INSERT INTO accounts VALUES (30, 30, 'slack', 'U1', 'Someone', NULL, false, false, '', ''),"
            " (31, 31, 'slack', 'U2', 'Member', NULL, false, false, '', '')",
            "INSERT INTO audit (time, actor, action, detail) VALUES (500, 30, 'erase', 'person 30')",
        ):
            db.exec_driver_sql(statement)
        revisions.upgrade(db, "head")
        assert withheld.until(db, 40, "slack", ["U1", "U2", "U3"]) == {"U1": 500}
    engine.dispose()
