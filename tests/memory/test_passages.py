from hypothesis import given
from hypothesis import strategies as st

from memory.removal import holders, passages
from memory.removal.repeats import Repeats
from memory.schema import all_tables

PIECES = [
    "Porto",
    "lives",
    "in",
    " ",
    " ",
    ", ",
    ". ",
    "\n",
    "\\n",
    "北京",
    "。",
    "กุ้ง",
    "é",
    "4711",
    "🐝",
    "’s",
    "İ",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)


@given(TEXTS, TEXTS)
def test_striking_leaves_the_rest_as_it_was(text, statement):
    found = list(passages.find(text, passages.telling(statement)))
    assert all(0 <= one.clauses[0] <= one.start < one.end <= one.clauses[1] <= len(text) for one in found)
    position = 0
    for kept in passages.strike(text, [(one.start, one.end) for one in found]).split(passages.MARK):
        position = text.index(kept, position) + len(kept)


@given(TEXTS, TEXTS, st.sampled_from([" ", "\n", ", ", '"', "/", "\\n", "。"]))
def test_a_code_is_struck_wherever_it_stands_and_only_once(before, after, between):
    rule = Repeats()
    rule.add_text("My code is kq7391z")

    def struck(text):
        file = holders.held(holders.FILE, {"scope": 1, "path": "a", "typed": False, "text": text})
        list(rule.strike(1, [file]))
        return file.row["text"]

    once = struck(between.join([before, "kq7391z", after]))
    assert "kq7391z" not in once and struck(once) == once


def test_every_column_that_can_hold_words_is_searched():
    """A new column is either one of its holder's `words`, or is named here as having none."""
    wordless = """address answers approver assignee begun channel chat code copy day digest direct_chat file
        holder key kind lane last_output matches model origin outcome owner part path prefix preview_id
        provider publisher purpose recipient related relation replaces review role schedule sender series
        settings skills source source_id state target tool user_id zone agent timezone traits consumer
        due edits language locale meant permissions sent_as offered_at pinned secret
        mode endpoint p256dh auth"""
    rebuilt = {"sessions.epoch", "search_documents.terms", "search_documents.text"}
    names = {
        "accounts.name",
        "rooms.name",
        "tokens.name",
        "skills.name",
        "hub_items.name",
        "connections.name",
    }
    others = {"inbox.reason", "outbox.reason", "outbox.outage", "hub_items.files"}
    unsearched = {
        f"{name}.{column.name}"
        for name, holder in holders.holders().items()
        for column in all_tables().tables[name].c
        if str(column.type) in ("TEXT", "JSON") and column.name not in (*holder.words, *wordless.split())
    }
    assert unsearched == rebuilt | names | others
