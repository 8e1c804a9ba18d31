from memory import people, provenance, rooms, sessions, transcripts
from memory.removal import holders
from memory.store import Store
from memory.transcripts import Entry


def test_a_new_line_does_not_inherit_the_copies_of_a_deleted_one(tmp_path):
    with Store.open(tmp_path / "mynah.db") as store, store.writing() as db:
        room = rooms.add(db, "telegram", "-1", "Family")
        author = people.add(db, "telegram", "7", "Member").scope

        def overhear(text):
            rooms.overhear(db, room.scope, room.address, text, 1, rooms.Line(author, "Member", text))
            return rooms.overheard(db, room.scope, room.address, 0, 1)[-1]

        old = overhear("The key is under the mat")
        shown = Entry(role="user", text="Where is it?").made_from([old.source], "notes")
        transcripts.append(db, room.scope, sessions.current(db, room.scope, room.address).id, [shown])
        for gone in (old.source, shown.source):
            holders.remove(db, holders.holders()[gone.table], [gone.id])

        assert not provenance.out_of(db, rooms.lines.name, [overhear("Dinner is at six").id])
