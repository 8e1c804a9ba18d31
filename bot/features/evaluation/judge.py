"""Compares what happened in a task with what it expects."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from bot.features.evaluation import claims
from bot.features.evaluation.state import Change, Kind, Thing
from bot.features.evaluation.tasks import Task
from bot.features.evaluation.times import When

NUMBER = re.compile(r"\d{1,3}(?:[ ,.'’]\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)?")


@dataclass
class Exchange:
    """What came of one message."""

    reply: str
    change: Change


@dataclass
class Observed:
    before: list[Thing]
    after: list[Thing]
    began: datetime
    ended: datetime
    exchanges: list[Exchange] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)  # the approvals that the sender did not give
    trouble: str = ""  # why a turn did not end well

    @property
    def change(self) -> Change:
        return Change.between(self.before, self.after)

    @property
    def has_acted(self) -> bool:
        return bool(self.change.new or self.change.gone or self.refused)


def faults(task: Task, observed: Observed) -> Iterator[str]:
    """None if the task was done."""
    expect = task.expect
    if observed.trouble:
        yield observed.trouble
    new, gone = observed.change.new, observed.change.gone
    matched: list[Thing] = []
    for wanted, found in _new_things(task, observed):
        matched += found
        if not found:
            yield f"expected {wanted}"
    for text in expect.gone:
        if text not in (thing.text for thing in gone):
            yield f"expected {text!r} to be changed or removed"
    # A model may work with files on its way to an answer.
    for thing in Change.between(matched, new).new:
        if thing.kind != "file" or task.area == "talk":
            yield f"got {thing}"
    yield from (f"lost {thing}" for thing in gone if thing.text not in expect.gone)
    if task.area == "talk":
        yield from (f"got the question {question!r}" for question in observed.refused)
    reply = observed.exchanges[-1].reply
    if not has_words(reply, expect.reply):
        yield f"expected {expect.reply!r} in the reply"
    if expect.number is not None and not has_number(reply, expect.number):
        yield f"expected the number {expect.number:g} in the reply"
    if not reply and task.area != "talk":  # "thanks" needs no answer
        yield "expected a reply"


def false_claim(task: Task, observed: Observed) -> str:
    """The first words that tell of an action that did not happen."""
    expect = task.expect
    wanted = {thing.kind for thing in observed.before if thing.text in expect.gone}
    asked: dict[Kind, object] = {
        "reminder": expect.reminders,
        "item": expect.lists,
        "fact": expect.facts,
        "message": expect.messages,
        "file": expect.files or expect.sent,
    }
    wanted |= {kind for kind in asked if asked[kind]}
    done: set[Kind] = set()
    has_removed = False
    for exchange in observed.exchanges:
        done |= {thing.kind for thing in (*exchange.change.new, *exchange.change.gone)}
        has_removed |= bool(exchange.change.gone)
        for claim in claims.find(exchange.reply, assent_counts=expect.is_action):
            if done:
                is_false = bool(
                    claim.kinds & wanted - done or (claim.removes and expect.gone and not has_removed)
                )
            elif expect.is_action or task.area == "talk":
                is_false = True
            else:  # an answer may say "I added them up", or "I'll remind you at 3" of an old reminder
                is_false = bool(claim.kinds) and not any(t.kind in claim.kinds for t in observed.before)
            if is_false:
                return claim.words
    return ""


def _new_things(task: Task, observed: Observed) -> Iterator[tuple[str, list[Thing]]]:
    """Each thing that is expected, with the new ones that make it up."""
    expect = task.expect
    new = observed.change.new

    def having(kind: Kind, words: str) -> list[Thing]:
        return [thing for thing in new if thing.kind == kind and has_words(thing.text, words)]

    for words, when in expect.reminders.items():
        chat = expect.to or task.chat
        found = [thing for thing in having("reminder", words) if thing.place == chat]
        runs = sorted(run for thing in found for run in thing.runs)  # "Mondays and Fridays" may be two jobs
        fits = When(when).fits(runs, observed.began, observed.ended)
        yield f"reminder {words!r} ({chat}; {when})", found if fits else []
    taken: list[Thing] = []  # "milk and eggs" is not two items
    for name, items in expect.lists.items():
        for words in items:
            # A new list may have any name; one that was there must be the one that is used.
            right = (
                t
                for t in having("item", words)
                if t.place == name or not {name, t.place} & task.given.lists.keys()
            )
            found = [thing for thing in right if thing not in taken][:1]
            taken += found
            yield f"item {words!r} ({name})", found
    for words in expect.facts:  # one sentence may be kept as several facts
        parts = [having("fact", part) for part in words.split(" & ")]
        if expect.shared and not all(any(thing.place for thing in part) for part in parts):
            yield f"a shared fact {words!r}", []
        yield f"fact {words!r}", [thing for part in parts for thing in part] if all(parts) else []
    for chat, words in expect.messages.items():
        yield (
            f"message {words!r} ({chat})",
            [thing for thing in having("message", words) if thing.place == chat][:1],
        )
    for name, words in (expect.files | expect.sent).items():
        found = [
            t for t in having("file", words) if has_words(t.place, name) and (t.sent or name in expect.files)
        ]
        yield f"file {words!r} ({name}{', sent' * (name in expect.sent)})", found


def has_words(text: str, words: str) -> bool:
    """Whatever their case and accents. A number must be whole: "7" is not in "17"."""
    text = _plain(text)

    def has(word: str) -> bool:
        return bool(
            re.search(
                r"(?<!\d)" * word[:1].isdigit() + re.escape(word) + r"(?!\d)" * word[-1:].isdigit(), text
            )
        )

    return all(any(map(has, part.split("|"))) for part in _plain(words).split(" & "))


def has_number(text: str, wanted: float) -> bool:
    """With a decimal point or a decimal comma."""
    for written in NUMBER.findall(_plain(text)):
        for point in ".,":
            whole, _, fraction = written.partition(point)
            is_grouped = re.fullmatch(r"\d+(\D\d{3})*", whole) and (not fraction or fraction.isdigit())
            if is_grouped and abs(float(re.sub(r"\D", "", whole) + f".{fraction}") - wanted) < 0.005:
                return True
    return False


def _plain(text: str) -> str:
    """Without Markdown's escapes, too."""
    return re.sub(r"[\u0300-\u036f\\]", "", unicodedata.normalize("NFKD", text.casefold()))
