"""The format of Mynah 0.2. Once released, it never changes."""

import hashlib
import json
import logging
import posixpath
import re
import time
from collections import defaultdict
from functools import cache
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

log = logging.getLogger("memory.migrations")
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _stop_reusing_line_ids()
    _add_tables()
    _add_columns()
    _fill_provenance_of_facts()
    _fill_provenance_of_messages()
    _name_retried_messages()
    _replace_fts5_by_word_lists()
    _record_spending_by_account()
    _fill_jobs()
    _add_confirmations_of_reminders()
    _drop_providers_words()
    _merge_watermarks()
    _merge_hub_tokens()
    _put_todos_on_lists()
    _add_names()
    _add_limits()
    _add_canvases_and_push()
    _add_needs_of_jobs()
    _add_waiting_rooms()
    _withhold_erased_people()
    _add_languages()
    _add_connections()
    _add_voice_settings()
    _drop_void_grants()
    _index_owners()  # last, so that it covers the tables that the other steps add
    _name_upgrade_steps()


def _name_upgrade_steps() -> None:
    """What this home has that now works in another way, and what the operator can do about it."""
    jobs = "SELECT id FROM jobs WHERE state IN ('active', 'paused') AND"
    steps = {
        f"{jobs} network": (
            "jobs %s use the network, which now has only public addresses: "
            "list the private hosts that they need in allow_hosts under [web]"
        ),
        f"{jobs} kind IN ('prompt', 'script', 'check') AND text != ''"
        " AND (address != origin OR key = 'HEARTBEAT.md')": (
            "jobs %s report to another chat, and no longer have their owner's memory, skills or files unless "
            "its reader may see those: put what they need in the prompt, or in shared memory"
        ),
        f"{jobs} model != '' AND origin != ''": (
            "jobs %s name a model: unless they are an admin's, list it in choices under [model]"
        ),
        "SELECT DISTINCT person FROM accounts WHERE role = 'guest'": (
            "people %s are guests, who now reach the model only in rooms: "
            "for a direct chat or the API, run `mynah people role NUMBER member`"
        ),
    }
    for query, step in steps.items():
        if numbers := op.get_bind().scalars(sa.text(f"{query} ORDER BY 1")).all():
            log.warning(step, ", ".join(map(str, numbers)))
    log.warning(
        'members may now approve the network for their own commands; network_approver = "admin" under '
        "[sandbox] keeps that to admins. CHANGELOG.md has all the steps for 0.2.0"
    )


def _drop_void_grants() -> None:
    """These now cover one text or one job. An old one matches nothing, yet `/grants` would list it."""
    for tool in ("send_message", "send_file", "cronjob", "cronjob_script"):
        op.execute(f"DELETE FROM grants WHERE covers LIKE '{tool}: %'")


def _stop_reusing_line_ids() -> None:
    """An edge can outlive the line that is its source, and must not then point at a new one."""
    if op.get_bind().dialect.name == "sqlite":
        with op.batch_alter_table(
            "room_lines", recreate="always", table_kwargs={"sqlite_autoincrement": True}
        ):
            pass  # SQLite cannot alter a key, so alembic copies the table


def _column(name: str, kind: Any = ID, nullable: bool = False, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=nullable, **options)


def _add_tables() -> None:
    op.create_table(
        "provenance",
        _column("copy", sa.Text),
        _column("copy_id", autoincrement=False),
        _column("part", sa.Text),
        _column("source", sa.Text),
        _column("source_id", autoincrement=False),
        _column("scope"),
        _column("origin"),
        _column("author", nullable=True),
        sa.PrimaryKeyConstraint("copy", "copy_id", "part", "source", "source_id"),
        sa.Index("provenance_source_source_id", "source", "source_id"),
    )
    op.create_table(
        "files",
        _column("id", primary_key=True),
        _column("scope"),
        _column("author", nullable=True),
        _column("turn", nullable=True),
        _column("kind", sa.Text),
        _column("path", sa.Text),
        _column("time", sa.Double),
        sa.Index("files_scope_path", "scope", "path"),
        sa.Index("files_turn", "turn"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "forget_offers",
        _column("id", primary_key=True),
        _column("scope"),
        _column("author"),
        _column("matches", sa.JSON),
        _column("expires", sa.Double),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "reservations",
        _column("key", sa.Text, primary_key=True),
        _column("account", sa.Text, primary_key=True),
        _column("day", sa.Text),
        _column("cost", sa.Double),
        _column("tokens"),
        _column("expires", sa.Double, nullable=True),
        _column("call", sa.JSON, nullable=True),
        _column("written_off", nullable=True),
        sa.Index("reservations_account", "account"),
    )
    op.create_table(
        "plugin_schemas",
        _column("plugin", sa.Text, primary_key=True),
        _column("version"),
        _column("tables", sa.JSON),
    )
    counts = map(_column, ("generation", "erasures", "receipts", "table_oid"))
    op.create_table("ledger_position", _column("home", sa.Text, primary_key=True), *counts)


def _add_columns() -> None:
    for table in ("inbox", "outbox"):
        op.add_column(table, sa.Column("waiting_since", sa.Double))
    op.add_column("inbox", sa.Column("shown", ID))
    for name in ("series", "edits", "sent_as", "outage"):
        op.add_column("outbox", sa.Column(name, sa.Text))
    for name in ("question", "closes"):
        op.add_column("outbox", sa.Column(name, ID))
    op.add_column("outbox", _column("merged", server_default="0"))
    for name in ("traits", "options"):
        op.add_column("jobs", _column(name, sa.JSON, server_default="{}"))
    flags = {"jobs": "typed", "accounts": "deactivated", "files": "outside", "room_lines": "outside"}
    flags["outbox"] = "asks"
    for table, name in flags.items():
        op.add_column(table, _column(name, sa.Boolean, server_default=sa.false()))
    _partial_index("facts", "replaced_by", "replaced_by IS NOT NULL")
    op.add_column("outbox", _column("voice", sa.Boolean, server_default=sa.false()))
    op.add_column("outbox", sa.Column("offered_at", sa.Text))
    for name in ("first_choice", "last_choice"):
        op.add_column("outbox", _column(name, server_default="0"))
    _partial_index("outbox", "offered_at", "offered_at IS NOT NULL")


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


def _put_todos_on_lists() -> None:
    """Each scope's items become its to-do list, which is the one without a name."""
    op.create_table(
        "lists",
        _column("id", primary_key=True),
        _column("scope"),
        _column("author", nullable=True),
        _column("text", sa.Text),
        _column("typed", sa.Boolean),
        _column("outside", sa.Boolean),
        _column("created", sa.Double),
        _column("deleted", sa.Boolean),
        sqlite_autoincrement=True,
    )
    op.add_column("todos", _column("closed", sa.Double, server_default="0"))
    op.add_column("todos", _column("list", server_default="0"))
    op.add_column("todos", _column("assignee", nullable=True))
    op.add_column("todos", _column("due", sa.Text, nullable=True))
    for name in ("typed", "named_list", "outside"):
        op.add_column("todos", _column(name, sa.Boolean, server_default=sa.false()))
    op.execute(
        "INSERT INTO lists (scope, text, typed, outside, created, deleted)"
        " SELECT scope, '', FALSE, FALSE, min(created), FALSE FROM todos GROUP BY scope ORDER BY scope"
    )
    op.execute("UPDATE todos SET list = lists.id FROM lists WHERE lists.scope = todos.scope")
    op.create_index("todos_list_state", "todos", ["list", "state"])
    _partial_index("todos", "assignee", "assignee IS NOT NULL")


def _add_names() -> None:
    op.create_table(
        "nicknames",
        _column("id", primary_key=True),
        _column("scope"),
        _column("author"),
        _column("text", sa.Text),
        _column("meant", sa.JSON),
        _column("created", sa.Double),
        sqlite_autoincrement=True,
    )
    op.add_column("accounts", _column("locale", sa.Text, server_default=""))


def _add_languages() -> None:
    op.add_column("pairings", _column("locale", sa.Text, server_default=""))
    for name in ("accounts", "rooms"):
        op.add_column(name, _column("language", sa.Text, server_default=""))


def _add_limits() -> None:
    op.add_column("accounts", _column("permissions", sa.JSON, server_default="[]"))
    op.create_table(
        "house_rules", _column("id", primary_key=True), _column("rule", sa.Text), sqlite_autoincrement=True
    )
    account = _column("account", primary_key=True, autoincrement=False)
    op.create_table("oversight", account, _column("notice"), _column("after_message"))


def _add_canvases_and_push() -> None:
    op.create_table(
        "canvases",
        _column("id", primary_key=True),
        _column("scope"),
        _column("author"),
        _column("title", sa.Text),
        _column("text", sa.Text),
        _column("outside", sa.Boolean),
        _column("time", sa.Double),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "push_subscriptions",
        _column("id", primary_key=True),
        _column("scope"),
        _column("device"),
        _column("endpoint", sa.Text),
        _column("p256dh", sa.Text),
        _column("auth", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("push_subscriptions_device", "push_subscriptions", ["device"], unique=True)


def _add_voice_settings() -> None:
    scope = _column("scope", primary_key=True, autoincrement=False)
    op.create_table("voice_settings", scope, _column("mode", sa.Text))


def _add_needs_of_jobs() -> None:
    for name in ("needs", "lacks"):
        op.add_column("jobs", _column(name, sa.JSON, server_default="[]"))


def _add_connections() -> None:
    op.add_column("inbox", _column("pinned", sa.JSON, nullable=True))
    op.create_table(
        "connections",
        _column("id", primary_key=True),
        _column("scope"),
        _column("author"),
        _column("kind", sa.Text),
        _column("name", sa.Text),
        _column("settings", sa.JSON),
        _column("secret", sa.Text),
        _column("state", sa.Text),
        _column("failing_since", sa.Double, nullable=True),
        _column("shows_busy", sa.Boolean),
        _column("created", sa.Double),
        sqlite_autoincrement=True,
    )
    key = (_column(name, primary_key=True, autoincrement=False) for name in ("connection", "scope"))
    op.create_table("loans", *key, _column("author"))


def _partial_index(table: str, column: str, condition: str) -> None:
    where = sa.text(condition)
    op.create_index(f"{table}_{column}", table, [column], sqlite_where=where, postgresql_where=where)


def _index_owners() -> None:
    """Erasure finds a person's rows by `scope` and `author`."""
    inspector = sa.inspect(op.get_bind())
    for table in inspector.get_table_names():
        # The inspector would warn that it does not know pgvector's type.
        columns = set(op.get_bind().exec_driver_sql(f'SELECT * FROM "{table}" LIMIT 0').keys())
        if "scope" not in columns or table in ("inbox", "accounts", "search_documents"):
            continue
        leading = {index["column_names"][0] for index in inspector.get_indexes(table)}
        leading.update(inspector.get_pk_constraint(table)["constrained_columns"][:1])
        if "scope" not in leading:
            op.create_index(f"{table}_scope", table, ["scope"])
        if "author" in columns and "author" not in leading:
            _partial_index(table, "author", "author != scope")


def _link(copy: str, row: Any, part: str, source: str, source_id: int) -> None:
    """Nothing is added if the source is gone."""
    values = {"copy": copy, "copy_id": row.id, "part": part, "source": source, "scope": row.scope}
    op.get_bind().execute(_linking(source), values | {"id": source_id})


@cache
def _linking(source: str) -> sa.TextClause:
    owners = "id, id" if source == "scopes" else "scope, author"
    return sa.text(
        "INSERT INTO provenance (copy, copy_id, part, source, source_id, scope, origin, author)"
        f" SELECT :copy, :copy_id, :part, :source, id, :scope, {owners} FROM {source} WHERE id = :id"
        " ON CONFLICT DO NOTHING"
    )


def _fill_provenance_of_facts() -> None:
    db = op.get_bind()
    facts = sa.table("facts", *map(sa.column, ("id", "scope", "origin")), sa.column("sources", sa.JSON))
    for fact in db.execute(sa.select(facts)).all():
        # What a person typed did not come from a message, so any that it lists only say it too.
        part = "text" if fact.origin in ("tool", "captured") else "confirms"
        for message in fact.sources:
            _link("facts", fact, part, "messages", message)
    made = sa.text(
        "SELECT v.id, v.scope, m.id AS message FROM skill_tasks t"
        " JOIN skill_versions v ON v.skill = t.skill AND v.number = t.number"
        " JOIN messages m ON m.session = t.session AND m.turn = t.turn WHERE t.relation = 'made'"
    )
    for version in db.execute(made).all():
        _link("skill_versions", version, "read", "messages", version.message)
    op.execute("ALTER TABLE facts DROP COLUMN sources")


def _fill_provenance_of_messages() -> None:
    """Format 0001 has a message's sources in its `detail`, and its files only in its words."""
    db = op.get_bind()
    plain: Any = map(sa.column, ("id", "scope", "author", "turn", "role", "time", "text"))
    messages = sa.table("messages", *plain, sa.column("detail", sa.JSON))
    rooms = set(db.scalars(sa.text("SELECT id FROM scopes WHERE kind = 'room'")))
    detail = sa.cast(messages.c.detail, sa.Text)
    telling = sa.or_(*(detail.contains(key) for key in ('"sources"', '"tool_call', "<quote>", "[Attached ")))
    page = sa.select(messages).where(telling).order_by(messages.c.id).limit(5000)
    known: dict[str, list[int]] = {}  # the rows of each file, by path
    reading: dict[str, list[int]] = {}  # what each call that has no result yet has named
    last = 0
    while rows := db.execute(page.where(messages.c.id > last)).all():
        last = rows[-1].id
        for row in rows:
            _link_copies(row)
            for file in reading.pop(f"{row.turn} {row.detail.get('tool_call_id')}", ()):
                _link("messages", row, "text", "files", file)
            _add_files(row, known, reading, row.scope in rooms)
            if row.detail.pop("sources", None) is not None:
                db.execute(messages.update().where(messages.c.id == row.id).values(detail=row.detail))
    op.execute("UPDATE files SET outside = TRUE WHERE kind IN ('attached', 'saved')")


def _link_copies(message: Any) -> None:
    tables = {"message": "messages", "fact": "facts", "author": "scopes"}
    context = message.detail.get("context", "")
    for name in message.detail.get("sources", ()):
        kind, _, number = name.partition(":")
        if kind not in tables or not number.isdecimal():
            continue
        if message.role != "user":
            _link("messages", message, "text", tables[kind], int(number))
        if message.detail.get("notes"):
            _link("messages", message, "notes", tables[kind], int(number))
        if kind == "author" and "<quote>" in context:
            _link("messages", message, "quote", "scopes", int(number))
    if quote := re.search(r"<quote>\n[^\n]*?: (.+?)\n</quote>", context, re.S):
        quoted = sa.text(
            "SELECT id FROM (SELECT id, text FROM messages WHERE scope = :scope AND id < :id"
            " ORDER BY id DESC LIMIT 1000) AS earlier WHERE substr(text, 1, 200) = :text"
        )
        place = {"scope": message.scope, "id": message.id, "text": quote[1][:200]}
        for source in op.get_bind().scalars(quoted, place).all():
            _link("messages", message, "quote", "messages", source)


def _add_files(
    message: Any, known: dict[str, list[int]], reading: dict[str, list[int]], in_room: bool
) -> None:
    top, found = f"workspaces/{message.scope}/", []
    attached = (
        r"(?:, saved as|; all are in) (attachments/\d+/.+?)(?=\]|; the message|\. Only its|\. It could)"
    )
    found += [("attached", top + path) for path in re.findall(attached, message.detail.get("context", ""))]
    found += [("attached", path) for path in message.detail.get("images", ())]
    if message.role == "tool":
        found += [
            ("saved", top + path) for path in re.findall(r"all of it in (\.results/\S+\.txt)", message.text)
        ]
    for call in message.detail.get("tool_calls", ()):
        if path := _path_in(call["arguments"]):
            reading[f"{message.turn} {call['id']}"] = list(known.get(top + path, ()))
            if in_room and call["name"] in ("write_file", "patch"):
                is_new = call["name"] == "write_file" and top + path not in known
                found.append(("created" if is_new else "changed", top + path))
    adding = sa.text(
        "INSERT INTO files (scope, author, turn, kind, path, time)"
        " VALUES (:scope, :author, :turn, :kind, :path, :time) RETURNING id"
    )
    for kind, path in found:
        values = {name: getattr(message, name) for name in ("scope", "author", "turn", "time")}
        added = op.get_bind().execute(adding, values | {"kind": kind, "path": path})
        known.setdefault(path, []).append(added.scalar_one())


def _path_in(arguments: str) -> str:
    """The workspace's file that a call names, if it names one."""
    try:
        path = json.loads(arguments)["path"].removeprefix("/workspace/").removeprefix("~/")
        path.encode()
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return ""
    plain: str = posixpath.normpath(path)
    return "" if plain.startswith(("/", "..")) or "\0" in plain else plain


def _name_retried_messages() -> None:
    """A `/retry` that is under way had a copy of its message, and now has the id."""
    db = op.get_bind()
    inbox = sa.table("inbox", *map(sa.column, ("id", "scope", "finished")), sa.column("payload", sa.JSON))
    hidden = sa.text("SELECT id FROM messages WHERE scope = :scope AND turn = :turn AND hidden ORDER BY id")
    for turn in db.execute(sa.select(inbox).where(inbox.c.finished.is_(None))).all():
        if again := (turn.payload or {}).pop("again", None):
            turn.payload["taken_back"] = db.scalars(
                hidden, {"scope": turn.scope, "turn": again["turn"]}
            ).all()
            db.execute(inbox.update().where(inbox.c.id == turn.id).values(payload=turn.payload))


def _record_spending_by_account() -> None:
    """Linked accounts spent under the first one's name. Each call, and its cost, goes to the one used."""
    db = op.get_bind()
    used = (
        "CASE WHEN usage.room IS NULL THEN usage.scope"
        " ELSE (SELECT author FROM inbox WHERE inbox.id = usage.turn) END"
    )
    misplaced = (
        f"usage.purpose != 'evolve' AND usage.person != {used} AND {used} IN (SELECT scope FROM accounts)"
    )
    moves = sa.text(
        f"SELECT day, person, {used}, sum(coalesce(cost, 0)),"
        " sum(CASE WHEN cost IS NULL THEN input + output ELSE 0 END)"
        f" FROM usage WHERE {misplaced} GROUP BY 1, 2, 3"
    )
    add = sa.text(
        "INSERT INTO spending (day, account, cost, tokens, allowances, warned)"
        " VALUES (:day, :account, :cost, :tokens, 1, 0) ON CONFLICT (day, account)"
        " DO UPDATE SET cost = spending.cost + excluded.cost, tokens = spending.tokens + excluded.tokens"
    )
    for day, person, account, cost, tokens in db.execute(moves).all():
        for owner, sign in ((person, -1), (account, 1)):
            db.execute(
                add, {"day": day, "account": f"person:{owner}", "cost": sign * cost, "tokens": sign * tokens}
            )
    db.execute(sa.text(f"UPDATE usage SET person = {used} WHERE {misplaced}"))
    # Nothing says who picked a room's model, so the choice stands as the operator's.
    sessions = sa.table("sessions", sa.column("id"), sa.column("scope"), sa.column("settings", sa.JSON()))
    in_rooms = sessions.c.scope.in_(sa.select(sa.table("rooms", sa.column("scope")).c.scope))
    for session, settings in db.execute(sa.select(sessions.c.id, sessions.c.settings).where(in_rooms)).all():
        if settings.get("model"):
            chosen = settings | {"model_by": 2}  # the operator's scope
            db.execute(sa.update(sessions).where(sessions.c.id == session).values(settings=chosen))


def _fill_jobs() -> None:
    op.execute("UPDATE jobs SET typed = (kind != 'notice')")  # nobody can tell; a person's words are safer
    jobs = sa.table("jobs", sa.column("kind"), sa.column("traits", sa.JSON()))
    for kind, traits in {
        "message": {"label": "Reminder", "instant": True, "if_late": "run"},
        "notice": {"label": "Notice", "instant": True, "if_late": "run", "listed": False},
        "script": {"label": "Script job"},
        "check": {"label": "Check", "if_late": "skip"},
        "digest": {"label": "Digest", "records_room": True},
        "report": {"label": "Usage report"},
    }.items():
        op.execute(sa.update(jobs).where(jobs.c.kind == kind).values(traits=traits))


def _add_confirmations_of_reminders() -> None:
    for name in ("nag", "nags"):
        op.add_column("jobs", _column(name, server_default="0"))
    for name in ("sent", "again"):
        op.add_column("jobs", sa.Column(name, sa.Double))
    op.add_column("jobs", _column("confirmed", sa.Boolean, server_default=sa.false()))
    for name in ("again", "address"):
        op.create_index(f"jobs_{name}", "jobs", [name])


def _drop_providers_words() -> None:
    """A provider's error can repeat what a person wrote."""
    op.execute(
        "UPDATE inbox SET reason = 'the model refused the request'"
        " WHERE reason LIKE '%rejected the request (%' OR reason LIKE '%does not know the model%'"
    )


def _merge_watermarks() -> None:
    op.create_table(
        "watermarks",
        _column("scope", primary_key=True, autoincrement=False),
        _column("consumer", sa.Text, primary_key=True),
        _column("position", sa.Double),
    )
    for table, consumer, column in (
        ("fact_reviews", "capture", "through"),
        ("digest_marks", "digest", "message"),
        ("todo_checks", "todo_check", "time"),
    ):
        op.execute(f"INSERT INTO watermarks SELECT scope, '{consumer}', {column} FROM {table}")
        op.drop_table(table)
    studied = "SELECT scope, 'reflection', max(id) FROM tool_failures WHERE studied GROUP BY scope"
    op.execute(f"INSERT INTO watermarks {studied}")
    op.execute("ALTER TABLE tool_failures DROP COLUMN studied")


def _merge_hub_tokens() -> None:
    """The part of a hub token before its signature becomes a secret in `tokens`, in the shared scope."""
    db = op.get_bind()
    add = sa.text(
        "INSERT INTO tokens (scope, kind, name, created, expires, digest)"
        " VALUES (1, :kind, :name, :now, :expires, :digest)"
    )
    for old in db.execute(sa.text("SELECT * FROM hub_tokens ORDER BY name")).mappings().all():
        kind = "hub-publish" if old["may_publish"] else "hub-read"
        digest = hashlib.sha256(old["id"].encode()).hexdigest()
        db.execute(add, {**old, "kind": kind, "now": time.time(), "digest": digest})
    op.drop_table("hub_tokens")


def _add_waiting_rooms() -> None:
    op.create_table(
        "waiting_rooms",
        _column("channel", sa.Text, primary_key=True),
        _column("chat", sa.Text, primary_key=True),
        _column("name", sa.Text),
        _column("since", sa.Double),
    )


def _withhold_erased_people() -> None:
    """The audit log says who was erased before there was a ledger."""
    op.create_table(
        "withheld",
        _column("account", primary_key=True, autoincrement=False),
        _column("room", primary_key=True, autoincrement=False),
        _column("until", sa.Double),
    )
    op.execute(
        "INSERT INTO withheld SELECT accounts.scope, 0, max(audit.time) FROM accounts JOIN audit"
        " ON audit.action = 'erase' AND audit.detail = 'person ' || accounts.person GROUP BY accounts.scope"
    )
