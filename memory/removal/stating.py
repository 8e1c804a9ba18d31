"""Forgetting: a fact goes, with the words that state it and nothing else.

The asker's own words are struck where the fact came from, and where they say just that. A model's words are
struck wherever they plainly state it. What only resembles or mentions it, or was kept on purpose, is asked
about. Another person's message is never changed.
"""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec import convert
from msgspec.structs import replace
from sqlalchemy import Connection, func, or_, select, true

from memory import people, provenance, rooms
from memory.knowledge import facts, skills
from memory.knowledge.facts import Fact
from memory.knowledge.forgetting import Offer, Place, readers
from memory.removal import holders, passages
from memory.removal.holders import Held
from memory.removal.passages import Passage
from memory.removal.plan import CLOCK_SKEW, Plan, TextFiles
from memory.schema import elsewhere
from memory.scopes import SHARED, Audience
from memory.transcripts import messages
from memory.work import todos

COVERAGE = 0.75  # a passage with this share of a statement's words is taken to say it
SHOWN_CHARS = 160
MOST_ROOTS = 20  # of words whose other forms are looked for
Terms = frozenset[str]
# What people put in other scopes on purpose.
GIVEN = {
    todos.lists: true(),
    todos.todos: true(),
    facts.facts: facts.IS_SHARED,
    skills.versions: skills.versions.c.source == "shared",
}


@dataclass(frozen=True)
class Asker:
    speakers: Sequence[int]  # the accounts whose messages are the asker's own
    scopes: Sequence[int]  # what they are shown matches from
    is_admin: bool = False  # so they may change what others have kept there
    turn: int | None = None  # in which they ask

    @property
    def is_in_private(self) -> bool:
        """Then they are also shown what they themselves have shared."""
        return not set(self.speakers).isdisjoint(self.scopes)

    def may_change(self, place: Place) -> bool:
        was_given = place.table in (table.name for table in GIVEN)
        return place.scope in self.scopes or (was_given and self.is_in_private)


@dataclass
class Match:
    what: str  # such as "skill tax"
    passage: str
    places: list[Place] = field(default_factory=list)
    is_faint: bool = False  # it only has a word of the fact


@dataclass(frozen=True)
class _Relation:
    """How a row relates to the fact."""

    one: Held
    is_later: bool  # it was written once the fact was known
    is_near: bool  # in a turn that stated the fact
    is_about: bool  # in such a turn, or in one that brought the subject up


class Forgetting:
    def __init__(self, asker: Asker, words: str = "") -> None:
        """`words` are those by which the asker has named the fact."""
        self._named = passages.substantial(passages.telling(words))
        self._forms: dict[str, str] = {}  # other forms of the fact's terms, each with its term
        self.matches: dict[tuple[str, str], Match] = {}
        self.with_others: set[tuple[str, int | str]] = set()  # other people's rows that say it
        self._asker = asker
        self._statements: list[Terms] = []
        self._wordings: dict[Terms, str] = {}
        self._giveaways: set[str] = set()
        self._names: Terms = frozenset()
        self._since = math.inf  # when it was first said
        self._near = {asker.turn} - {None}  # the turns that are about it
        self._skills: dict[int, str] = {}
        self._facts: list[Fact] = []  # what it was asked to remove, as are the places
        self._places: Sequence[Place] = ()
        self._reached: set[int] = set()  # the scopes that are searched from their beginning

    @property
    def terms(self) -> Terms:
        stated = (passages.substantial(terms) or terms for terms in self._statements)
        return frozenset(self._forms).union(*stated)

    def of_fact(self, db: Connection, plan: Plan, fact: Fact) -> None:
        every = holders.holders()
        versions = self._versions(db, fact)
        self._facts += versions
        self._begin(db, plan, [fact.author] if fact.author else [])
        self._since = min(self._since, *(version.created for version in versions))
        plan.remove(db, holders.numbered(db, every["facts"], [version.id for version in versions]))
        for version in versions:
            stated = [self._statement(version.text, span) for span in passages.sentences(version.text)]
            self._statements += filter(None, stated)
            self._giveaways |= passages.giveaways(version.text) - self._names
            made_from = provenance.into(db, "facts", [version.id])
            ids = [edge.source_id for edge in made_from if edge.source == messages.name]
            sources = [plan.get(one) for one in holders.numbered(db, every[messages.name], ids)]
            self._strike_sources(db, plan, frozenset().union(*stated), sources)
        self._reach_back(plan, readers(db, fact.scope))
        self._named &= self.terms  # and not its number
        self._find_forms(db)
        for table, is_given in GIVEN.items() if self._asker.is_in_private else ():
            for one in holders.read(db, every[table.name], elsewhere(table, self._asker.speakers), is_given):
                for text, _ in () if one.row["id"] in plan.removed[table.name] else one.texts():
                    for passage in self._matching(text):
                        self._add_match(one, text, passage)

    def of_places(self, db: Connection, plan: Plan, places: Sequence[Place]) -> None:
        """The passages that the asker has agreed to."""
        self._places = places
        self._begin(db, plan, [])
        self._since = min([self._since, *(p.first_said for p in places if p.first_said is not None)])
        for one, here in _at(db, plan.text_files, places):
            one.rewrite(partial(self._strike_places, here))
            if one.is_changed:
                self._note_struck(one)
                plan.change(db, one)
        self._reach_back(plan, [place.scope for place in places])

    def of_offer(self, db: Connection, plan: Plan, offer: Offer) -> None:
        """Take up the matches that an interrupted attempt had found."""
        for places in offer.matches:
            if match := self.look_at(db, plan, places[0]):
                match.places = places
                self.matches[match.what, match.passage] = match
                self._since = min(self._since, places[0].first_said or math.inf)

    def predates(self, copy: Connection) -> bool:
        """Whether an earlier state of the database, in any format, is recent enough to have the words."""
        times = (messages.c.time, rooms.lines.c.time, facts.facts.c.created)
        return bool(self._places) or any(
            (copy.scalar(select(func.max(at))) or 0) >= self._since for at in times
        )

    def in_copy(self, db: Connection, plan: Plan, numbers: Mapping[int, int]) -> None:
        """Once it is planned here, plan it in a copy of the database, whose scopes have these numbers."""
        speakers, scopes = (
            [numbers[scope] for scope in some if scope in numbers]
            for some in (self._asker.speakers, self._asker.scopes)
        )
        again = Forgetting(Asker(speakers, scopes, self._asker.is_admin))
        again._statements, again._wordings = list(self._statements), dict(self._wordings)
        again._giveaways, again._since = set(self._giveaways), self._since
        again.of_places(
            db, plan, [replace(p, scope=numbers[p.scope]) for p in self._places if p.scope in numbers]
        )
        for fact in self._facts:
            same = select(facts.facts).filter_by(scope=numbers.get(fact.scope), text=fact.text)
            for row in db.execute(same).all():
                again.of_fact(db, plan, convert(row, Fact, from_attributes=True))
        again._reach_back(plan, [numbers.get(scope, 0) for scope in self._reached])

    def to_offer(self, match: Match) -> list[Place]:
        first_said = self._since if math.isfinite(self._since) else None
        return [replace(place, first_said=first_said) for place in match.places]

    def look_at(self, db: Connection, plan: Plan, place: Place) -> Match | None:
        """A match that was offered, if it is still there."""
        self._begin(db, plan, [])
        for one, _ in _at(db, plan.text_files, [place]):
            for text, _ in one.texts():
                if _is_at(place, text):
                    return self._match(one, text, place.shown)
        return None

    def still_matching(self, db: Connection, text_files: TextFiles) -> list[Match]:
        """Once the plan has been carried out, which may have taken some. The closest come first."""
        places = [place for match in self.matches.values() for place in match.places]
        standing = {
            place
            for one, here in _at(db, text_files, places)
            for text, _ in one.texts()
            for place in here
            if _is_at(place, text)
        }
        for match in self.matches.values():
            match.places = [place for place in match.places if place in standing]
        return sorted((match for match in self.matches.values() if match.places), key=lambda m: m.is_faint)

    def strike(self, scope: int, found: Iterable[Held]) -> Iterator[Held]:
        wanted = self.terms
        suspects = []
        about: set[int | None] = set()  # turns in which a person spoke of it, or a tool gave it
        for one in found:
            if any(wanted & passages.telling(text) for text, _ in one.texts()):
                suspects.append(one)
            if one.row.get("role") == "tool" and one.row["text"] != one.stored["text"]:
                about.add(_turn(one))
        staying: list[Passage] = []
        answered = set()  # turns in which a person's message that matches stays
        for one in suspects:
            about |= {_turn(one)} if self._brings_it_up(one) else set()
            is_own = one.author in self._asker.speakers
            if is_own and not _is_kept(one):
                before = one.row
                one.rewrite(partial(self._strike_own, _turn(one) in {self._asker.turn} - {None}))
                if one.row != before:
                    self._note_struck(one)
            for text, typed in one.texts():
                for passage in self._matching(text) if typed or _is_kept(one) else ():
                    self._note_match(one, text, passage)
                    staying.append(passage)
                    answered |= {_turn(one)} if typed and not is_own else set()
        # A name or a rare word that people go on using no longer gives the fact away.
        in_use = {term for match in staying for term in match.shared if not passages.is_code(term)}
        striking = partial(self._strike_repeats, staying, self._giveaways - in_use)
        for one in suspects:
            is_own = one.author is None or one.author in self._asker.speakers
            is_later = one.time >= self._since - CLOCK_SKEW * is_own
            if is_own or (is_later and _turn(one) not in answered - {None}):
                is_near = _turn(one) in self._near
                setting = _Relation(one, is_later, is_near, is_near or _turn(one) in about - {None})
                if not _is_kept(one):
                    one.rewrite(partial(striking, setting))
                self._ask_about_mentions(setting)
            elif is_later and not _is_kept(one):
                one.rewrite(partial(_strike_codes, self._giveaways.difference(*(m.shared for m in staying))))
            yield one

    def _versions(self, db: Connection, fact: Fact) -> list[Fact]:
        """With the asker's shared copies. Somebody else who shared it keeps their private versions."""
        speakers = self._asker.speakers
        own = speakers if fact.scope == SHARED else readers(db, fact.scope)
        versions = [fact, *facts.history(db, Audience(fact.scope, tuple(own)), fact.id)]
        for copy in facts.copies(db, versions):
            if copy.author in speakers:
                versions += [copy, *facts.history(db, Audience(copy.scope), copy.id)]
        return versions

    def _begin(self, db: Connection, plan: Plan, authors: Sequence[int]) -> None:
        plan.rule = self
        accounts = (a for scope in (*authors, *self._asker.speakers) for a in people.linked(db, scope))
        self._names = passages.telling(" ".join(["user", *(account.name for account in accounts)]))
        for proposed in (False, True):
            listed = skills.listing(db, self._asker.scopes, proposed=proposed)
            self._skills |= {skill.id: skill.name for skill in listed}
        self._skills |= {one.id: one.name for one in skills.shared(db) if one.author in self._asker.speakers}

    def _reach_back(self, plan: Plan, scopes: Iterable[int]) -> None:
        """The asker may have said it long before it was kept, or shared it."""
        self._reached |= {*scopes, *self._asker.speakers, SHARED} & set(self._asker.scopes)
        plan.reached |= dict.fromkeys(self._reached, -math.inf)

    def _statement(self, text: str, span: tuple[int, int]) -> Terms:
        """Without the name that a fact begins with, where the message said "I"."""
        sentence = text[slice(*span)]
        subject = passages.telling(" ".join(sentence.split()[:3])) & self._names
        terms = passages.telling(sentence)
        terms = terms - subject if passages.substantial(terms - subject) else terms
        self._wordings[terms] = passages.wording(sentence.partition(": ")[2] if subject else sentence)
        return terms

    def _strike_sources(self, db: Connection, plan: Plan, terms: Terms, sources: Sequence[Held]) -> None:
        own = [one for one in sources if one.author is None or one.author in self._asker.speakers]
        self.with_others |= {one.key for one in sources if one not in own}
        located = {one.key: _covering(one.row["text"], terms) for one in own}
        for one in own:
            text = one.row["text"]
            spans, sentences = located[one.key], list(passages.sentences(text))
            if not any(located.values()) and passages.MARK not in text and passages.telling(text):
                # It was said in other words. Which ones is plain only if nothing else was said.
                if len(sentences) == len(sources) == 1:
                    spans = sentences
                else:
                    for span in sentences:
                        self._note_match(one, text, Passage(*span, span, frozenset(), frozenset()))
            self._near |= {_turn(one)} - {None}
            if spans:
                struck = (passages.telling(text[slice(*span)]) for span in spans)
                self._statements += [said for said in struck if len(passages.substantial(said)) > 1]
                one.row = one.row | {"text": passages.strike(text, spans)}
                self._note_struck(one)
                plan.change(db, one)

    def _strike_places(self, places: Sequence[Place], text: str, typed: bool) -> str:
        spans = [(p.start, p.end) for p in places if _is_at(p, text)]
        self._statements += filter(None, (passages.telling(text[slice(*span)]) for span in spans))
        self._giveaways.update(*(passages.giveaways(text[slice(*span)]) - self._names for span in spans))
        return passages.strike(text, spans)

    def _strike_own(self, is_the_request: bool, text: str, typed: bool) -> str:
        spans = []
        for statement, passage in self._passages(text) if typed else ():
            is_exact = passage.shared == statement and not passage.others - self._names
            is_within = passage.shared == statement and (
                any(map(passages.is_code, statement))
                or passages.contains(text[slice(*passage.clauses)], self._wordings.get(statement, ""))
            )
            if is_exact or is_within:
                spans.append((passage.start, passage.end))
        for statement in self._statements if typed and is_the_request else ():
            spans += _covering(text, statement)
        return passages.strike(text, spans)

    def _strike_repeats(
        self, staying: Sequence[Passage], giveaways: set[str], setting: _Relation, text: str, typed: bool
    ) -> str:
        spans = []
        for statement, passage in () if typed else self._passages(text):
            others = passage.others - self._names
            rare = passage.shared & giveaways
            alike = (match for match in staying if match.shared & passage.shared and rare <= match.shared)
            if any(others & match.others for match in alike):
                continue  # it speaks of what stays
            is_part = setting.is_near and bool(passages.substantial(passage.shared))
            is_exact = not others and (passage.shared == statement or is_part)
            is_most = setting.is_near and 2 * passages.weight(passage.shared) > passages.weight(statement)
            is_covered = len(statement) > 1 and _covers(statement, passage)
            is_whole = is_covered and (passage.shared == statement or not others)
            is_likely = is_most or (setting.is_later and (is_whole or (bool(rare) and setting.is_about)))
            if self._may_show(setting.one, text):
                is_plain = is_likely and not passages.is_entangled(text, passage, self._names)
            else:  # nobody can be asked
                is_telling = bool(rare) and (len(passage.shared) > 1 or not others)
                is_plain = is_likely or (setting.is_later and (is_covered or is_telling))
            if is_exact or is_plain or (setting.is_later and any(map(passages.is_code, rare))):
                spans.append((passage.start, passage.end))
        return passages.strike(text, spans)

    def _brings_it_up(self, one: Held) -> bool:
        text, role = one.row.get("text") or "", one.row.get("role")
        if role == "user":
            return not passages.substantial(passages.telling(text)).isdisjoint(self.terms)
        return role == "tool" and any(_covers(*found) for found in self._passages(text))

    def _ask_about_mentions(self, setting: _Relation) -> None:
        """What is left and has the asker's words, or any of the fact's if a model wrote it knowing that."""
        one = setting.one
        if _turn(one) in {self._asker.turn} - {None}:
            return
        terms = self.terms
        is_read = one.row.get("role") == "tool" or one.holder is holders.FILE
        for text, typed in one.texts():
            if not self._may_show(one, text):
                continue
            is_a_repeat = not typed and not _is_kept(one)
            for passage in passages.find(text, terms):
                shared = frozenset(self._forms.get(term, term) for term in passage.shared)
                is_close = bool(self._named) and self._named <= shared
                if is_a_repeat:
                    is_close |= any(_covers(statement, passage) for statement in self._statements)
                    is_close |= setting.is_later and bool(shared & self._giveaways)
                is_informed = is_a_repeat and setting.is_later and not is_read
                if is_close or (is_informed and passages.is_a_topic(shared - self._names)):
                    self._add_match(one, text, passage, is_faint=not is_close)

    def _may_show(self, one: Held, text: str) -> bool:
        """Of another person's turn, only what Mynah has said aloud."""
        row = one.row
        if one.scope not in self._asker.scopes or one.holder.table.name == "inbox":
            return False
        if one.holder.table is messages and (row["detail"] or {}).get("admins_only"):
            return False
        if one.author in self._asker.speakers or one.scope in self._asker.speakers:
            return True
        is_a_reply = row.get("role") == "assistant" and row["searchable"] and not row["hidden"]
        return bool(is_a_reply and text == row["text"])

    def _find_forms(self, db: Connection) -> None:
        """The word index has only whole stems, and not "Schwangerschaft" for "schwanger"."""
        long = sorted(
            (term for term in self.terms if passages.root(term)), key=lambda t: t not in self._named
        )
        if not (roots := {passages.root(term): term for term in long[:MOST_ROOTS]}):
            return
        # Without its first letter, as SQLite knows the capitals of ASCII only.
        has_root = or_(*(messages.c.text.contains(root[1:]) for root in roots))
        known = self.terms
        for text in db.scalars(select(messages.c.text).where(messages.c.scope.in_(self._reached), has_root)):
            forms = passages.telling(text) - known
            self._forms |= {form: roots[root] for form in forms for root in roots if form.startswith(root)}

    def _passages(self, text: str) -> Iterator[tuple[Terms, Passage]]:
        sentences = [(span, passages.telling(text[slice(*span)])) for span in passages.sentences(text)]
        for statement in dict.fromkeys(self._statements):
            within = [span for span, terms in sentences if terms & statement]
            yield from ((statement, passage) for passage in passages.find(text, statement, within))

    def _matching(self, text: str) -> list[Passage]:
        found = (
            passage
            for statement, passage in self._passages(text)
            if _covers(statement, passage) or passage.shared & self._giveaways
        )
        return list({(passage.start, passage.end): passage for passage in found}.values())

    def _note_struck(self, one: Held) -> None:
        self._since = min(self._since, one.time)
        self._near |= {_turn(one)} - {None}

    def _note_match(self, one: Held, text: str, passage: Passage) -> None:
        if one.scope not in self._asker.scopes or one.holder.table.name == "inbox":
            return
        is_own = one.author in self._asker.speakers or (
            one.author is None and one.scope in self._asker.speakers
        )
        is_common = (
            _is_kept(one) and not one.row.get("typed") and (self._asker.is_admin or one.author is None)
        )
        if is_own or is_common:
            self._add_match(one, text, passage)
        else:
            self.with_others.add(one.key)

    def _add_match(self, one: Held, text: str, passage: Passage, is_faint: bool = False) -> None:
        checksum = _checksum(text[passage.start : passage.end])
        place = Place(one.scope, *one.key, passage.clauses, passage.start, passage.end, checksum)
        match = self._match(one, text, passage.clauses)
        match.is_faint = is_faint
        match = self.matches.setdefault((match.what, match.passage), match)
        match.places += [place] if place not in match.places else []

    def _match(self, one: Held, text: str, shown: tuple[int, int]) -> Match:
        name = self._skills.get(one.row.get("skill", 0)) or one.row.get("path", "").split("/", 2)[-1]
        number = f"#{one.row['id']}" if one.holder.kept and "id" in one.row else ""
        is_a_reply = not one.holder.noun or one.row.get("role", "user") != "user"
        what = "reply" if is_a_reply else f"{one.holder.noun} {name or number}".strip()
        return Match(what, " ".join(text[slice(*shown)].split())[:SHOWN_CHARS])


def _at(db: Connection, text_files: TextFiles, places: Sequence[Place]) -> Iterator[tuple[Held, list[Place]]]:
    for table, row, scope in dict.fromkeys((place.table, place.row, place.scope) for place in places):
        if isinstance(row, int):
            holder = holders.named(db, table)  # a copy of the database may lack a plugin's table
            found = holders.numbered(db, holder, [row]) if holder else iter(())
        else:
            found = (file for file in text_files(scope, -math.inf) if file.key[1] == row)
        yield from ((one, [p for p in places if (p.table, p.row) == one.key]) for one in found)


def _strike_codes(giveaways: set[str], text: str, typed: bool) -> str:
    """The answer to another person's message stays, but for a code that it cannot have had from them."""
    codes = () if typed else filter(passages.is_code, giveaways & passages.telling(text))
    return passages.strike(
        text, [(one.start, one.end) for code in codes for one in passages.find(text, {code})]
    )


def _is_at(place: Place, text: str) -> bool:
    return _checksum(text[place.start : place.end]) == place.checksum


def _covering(text: str, terms: Terms) -> list[tuple[int, int]]:
    """The fewest passages that have the terms between them. Of equals, the one that says least besides."""
    wanted = passages.with_inflections(terms, text)
    found = list(passages.find(text, wanted))
    spans: list[tuple[int, int]] = []
    missing = passages.substantial(wanted) or wanted
    while found := [passage for passage in found if passage.shared & missing]:
        best = max(found, key=lambda p: (passages.weight(p.shared & missing), -passages.weight(p.others)))
        if spans and passages.weight(best.shared & missing) < 1:
            break
        spans.append((best.start, best.end))
        missing -= best.shared
    return spans


def _covers(statement: Terms, passage: Passage) -> bool:
    """With another code in it, a passage says something else."""
    missing = statement - passage.shared
    return len(passage.shared) >= COVERAGE * len(statement) and not any(map(passages.is_code, missing))


def _is_kept(one: Held) -> bool:
    return one.holder.kept and not one.row.get("passing")


def _turn(one: Held) -> int | None:
    return one.row.get("id" if one.holder.table.name == "inbox" else "turn")


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
