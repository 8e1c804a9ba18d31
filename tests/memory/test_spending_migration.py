from sqlalchemy import create_engine, text

from memory.migrations import revisions
from memory.models import usage

DAY = "2026-05-04"
FIRST_FORMAT = [
    "INSERT INTO scopes (id, kind) VALUES (30, 'person'), (31, 'person')",
    "INSERT INTO accounts (scope, person, channel, user_id, name, in_workspace, blocked, timezone,"
    " direct_chat) VALUES (30, 30, 'a', 'a', 'A', false, false, '', ''),"
    " (31, 30, 'b', 'b', 'B', false, false, '', '')",
    "INSERT INTO usage (time, day, scope, person, purpose, model, input, output, cached, cost) VALUES"
    f" (0, '{DAY}', 30, 30, 'chat', 'm', 1, 1, 0, 2), (0, '{DAY}', 31, 30, 'chat', 'm', 1, 1, 0, 7),"
    f" (0, '{DAY}', 31, 30, 'chat', 'm', 40, 2, 0, NULL)",
    "INSERT INTO spending (day, account, cost, tokens, allowances, warned)"
    f" VALUES ('{DAY}', 'person:30', 9, 42, 1, 80)",
]


def test_linked_accounts_spending_is_split_by_the_account_that_was_used(tmp_path, database, request):
    url = f"sqlite:///{tmp_path}/old.db"
    if database:
        server = request.getfixturevalue("postgres")
        url = server.url(server.create(template="template0")).replace("postgresql:", "postgresql+psycopg:")
    engine = create_engine(url)
    with engine.begin() as db:
        revisions.upgrade(db, "0001")
        for statement in FIRST_FORMAT:
            db.execute(text(statement))
        revisions.upgrade(db, "head")
        rows = db.execute(text("SELECT account, cost, tokens FROM spending ORDER BY account")).all()
        assert rows == [("person:30", 2, 0), ("person:31", 7, 42)]
        assert usage.totals(db, DAY, ["person:31"]) == [usage.Total(DAY, "person:31", 9, 42, 1, 80)]
        assert [(line.key, line.calls) for line in usage.report(db, "person", DAY)] == [(30, 3)]
    engine.dispose()
