from memory import sessions, transcripts
from memory.transcripts import Entry


def say(store, scope, *texts, lane="chat", sender="Ann", role="user", **fields):
    """Store messages in the lane's session, and return their ids."""
    entries = [Entry(role=role, text=text, sender=sender, **fields) for text in texts]
    with store.writing() as db:
        if db.dialect.name == "postgresql":  # thousands of messages take a busy machine some seconds
            db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        transcripts.append(db, scope, sessions.current(db, scope, lane).id, entries)
    return [entry.id for entry in entries]


def texts(hits):
    return [hit.text for hit in hits]
