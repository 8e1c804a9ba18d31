"""Erasing one person: every row that they own or wrote, and what others have of their words."""

from collections.abc import Iterator, Sequence
from functools import partial

from sqlalchemy import ColumnElement, Connection, bindparam, delete, select, update

from memory import people, provenance
from memory.chats import files
from memory.identity import personal
from memory.identity.pairing import pairings
from memory.inbox import UNFINISHED, inbox
from memory.knowledge import facts, skills
from memory.provenance import Edge, edges
from memory.removal import holders, withdrawal
from memory.removal.holders import Held, Holder
from memory.removal.plan import CLOCK_SKEW, Plan
from memory.removal.repeats import Repeats
from memory.removal.steps import ROWS, Step
from memory.schema import FOUND_OTHERWISE, batches, elsewhere
from memory.scopes import scopes
from memory.transcripts import messages
from memory.work import todos


class Erasure:
    def __init__(self, scopes: Sequence[int]) -> None:
        self.scopes = scopes
        self.shared_files: list[str] = []  # the person had a part in them, and so had somebody else
        self.derived_files: list[str] = []  # others made them from something of the person's
        self._holders: list[Holder] = []
        self._failed_turns: Sequence[int] = ()
        self._heirs: dict[int, int | None] = {}  # their facts that another person has said too
        self._namers: dict[int, int | None] = {}  # their shared lists, with who else has typed the name

    def plan(self, db: Connection, plan: Plan) -> None:
        self._holders = [one for name, one in holders.holders_in(db).items() if name not in FOUND_OTHERWISE]
        failed = (inbox.c.author.in_(self.scopes), inbox.c.state == "failed")
        self._failed_turns = db.scalars(select(inbox.c.id).where(*failed)).all()
        accounts = [people.get(db, scope) for scope in self.scopes]
        plan.rule = rule = Repeats((account.name for account in accounts), self._is_theirs)
        plan.skipped |= set(self.scopes)
        plan.only_own_turns = True
        copies = provenance.where(db, elsewhere(edges, self.scopes))
        copies = [edge for edge in copies if edge.scope not in self.scopes]
        going = withdrawal.unsupported_facts(db, copies)
        for holder in self._holders:
            if "id" in holder.table.c and "author" in holder.table.c and holder.table is not skills.skills:
                found = holders.read(db, holder, elsewhere(holder.table, self.scopes))
                going += [one for one in found if one.scope not in self.scopes and self._goes(db, one)]
        for one in going:
            if one.holder.table is skills.versions:
                rule.add_text(skills.added_by(db, one.row["id"]), one.time)
            elif self._is_theirs(one):
                rule.add(one)
        for shown in _shown_by_commands(db, copies):
            rule.add(shown)
        plan.remove(db, going)
        for scope in set(plan.removed_files.values()):
            for file in plan.text_files(scope, plan.reached[scope]):
                if file.row["typed"] and file.row["path"] in plan.removed_files:
                    rule.add(file)
        for text, when in (*_quoted(db, copies), *withdrawal.fetched(db, copies)):
            rule.add_text(text, when)
        plan.cut(db, copies)
        self.derived_files = _files_made_from(db, copies)
        for waiting in holders.read(db, holders.holders()[inbox.name], UNFINISHED):
            if _drop_quote(waiting, accounts):
                plan.change(db, waiting)

    def steps(self) -> Iterator[Step]:
        """What is left once the plan has been carried out. The edges go last, as a repeat would need them."""
        yield self._hand_over
        last = (edges, todos.lists)  # a list stays for as long as it has items
        for holder in sorted(self._holders, key=lambda holder: [holder.table is one for one in last]):
            for theirs in personal.owned(holder.table, self.scopes):
                yield partial(_delete_some, holder, theirs)
        yield from (partial(_blank_reasons, some) for some in batches(self._failed_turns, ROWS))
        yield self._blank_accounts

    def _is_theirs(self, one: Held) -> bool:
        table, number = one.holder.table, one.row.get("id", 0)
        if table is todos.lists and self._namers.get(number):
            return False
        return one.author in self.scopes and not (table is facts.facts and number in self._heirs)

    def _goes(self, db: Connection, one: Held) -> bool:
        if one.holder.table is files.files:
            parts = files.at(db, one.scope, one.row["path"])
            alone = all(part.author in self.scopes for part in parts) and parts[0].kind != "changed"
            if not (goes := alone or one.row["kind"] in files.PASSING):
                self.shared_files.append(one.row["path"])
            return goes
        if one.holder.table is todos.lists:
            self._namers[one.row["id"]] = todos.other_namer(db, one.row["id"], self.scopes)
            return not self._namers[one.row["id"]]
        if one.holder.table is facts.facts:
            every = provenance.into(db, facts.facts.name, [one.row["id"]])
            lost = {edge for edge in every if edge.author in self.scopes}
            left = [edge for edge in every if edge not in lost and edge.author]
            said_too = any(edge.part == "confirms" for edge in left)
            if said_too or (left and lost and withdrawal.is_supported(db, one, lost)):
                self._heirs[one.row["id"]] = left[0].author
                return False
        return True

    def _hand_over(self, db: Connection) -> bool:
        for fact, heir in self._heirs.items():
            facts.change(db, fact, author=heir)
            facts.revised(db, fact)
        for number, namer in self._namers.items():
            todos.change_lists(db, [number], author=namer)
        todos.remove_empty(db, self._namers)
        todos.unassign(db, self.scopes)
        begun = select(skills.skills.c.id).where(elsewhere(skills.skills, self.scopes))
        for skill in db.scalars(begun).all():
            skills.revised(db, skill)
        return False

    def _blank_accounts(self, db: Connection) -> bool:
        """They stay linked, as a role may come from either."""
        for scope in self.scopes:
            account = people.change(db, scope, name="Someone", timezone="")
            db.execute(delete(pairings).filter_by(channel=account.channel, user_id=account.user_id))
        return False


def _shown_by_commands(db: Connection, copies: Sequence[Edge]) -> Iterator[Held]:
    """A command's reply is in no transcript, yet its reader can quote it, and a model then repeat it."""
    shown = [edge for edge in copies if edge.source == "jobs" or edge.copy == "outbox"]
    for name in ("jobs", messages.name):
        ids = list({edge.source_id for edge in shown if edge.source == name})
        yield from holders.numbered(db, holders.holders()[name], ids)


def _quoted(db: Connection, copies: Sequence[Edge]) -> Iterator[tuple[str, float]]:
    """What others quoted of their own messages. A quote may be the only copy, as of a command."""
    ids = {edge.copy_id for edge in copies if edge.part == "quote" and edge.source == scopes.name}
    for one in holders.numbered(db, holders.holders()[messages.name], list(ids)):
        for block in holders.BLOCKS.finditer(one.row["detail"].get("context", "")):
            if block[2] == "quote":
                yield block[1], one.time - CLOCK_SKEW


def _files_made_from(db: Connection, copies: Sequence[Edge]) -> list[str]:
    """Directly, or from one another."""
    found: set[int] = set()
    while new := {edge.copy_id for edge in copies if edge.copy == files.files.name} - found:
        found |= new
        copies = provenance.out_of(db, files.files.name, new)
    return [one.row["path"] for one in holders.numbered(db, holders.holders()[files.files.name], list(found))]


def _drop_quote(turn: Held, accounts: Sequence[people.Account]) -> bool:
    """From a message that has yet to be answered."""
    payload = turn.row["payload"] or {}
    quote = payload.get("envelope", {}).get("quote")
    if not quote or (turn.row["source"], quote["sender"]["id"]) not in {
        (a.channel, a.user_id) for a in accounts
    }:
        return False
    turn.row = turn.row | {"payload": payload | {"envelope": payload["envelope"] | {"quote": None}}}
    return True


def _blank_reasons(turns: Sequence[int], db: Connection) -> None:
    """A provider's error may have echoed the words."""
    db.execute(update(inbox).where(inbox.c.id.in_(turns)).values(reason="its sender's data was erased"))


def _delete_some(holder: Holder, theirs: ColumnElement[bool], db: Connection) -> bool:
    table = holder.table
    key = list(table.primary_key)
    found = db.execute(select(*key).where(theirs).limit(ROWS)).all()
    if found and "id" in table.c:
        holders.remove(db, holder, [row.id for row in found])
    elif found:
        this = [column == bindparam(f"its_{column.name}") for column in key]
        values = [{f"its_{name}": value for name, value in row._asdict().items()} for row in found]
        db.execute(delete(table).where(*this), values)
    return len(found) == ROWS
