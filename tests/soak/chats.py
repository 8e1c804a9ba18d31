"""Each chat, with what it is owed and what it may read.

All that people say has a token, such as `tkslack3n17z`: its kind, its chat and its round. `tk` is a message,
`fk` a fact, `lk` a list's item and `rk` a reminder. `pk` is meant for the chat's partner, and `hk` for the
household. So any text shows whose it is, and nothing need be kept of a round that is over.
"""

import re
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from i18n import speaking, tr
from memory.ledger import REPEAT_NOTE

TOKEN = re.compile(r"([tflrph]k)([a-z]+\d+)n(\d+)z")
ANSWER = "The answer to"
PASSED_ON = "Greetings from the garden,"
FILE = "\nA file: "
UNCONFIRMED = float("inf")
LANGUAGES = ("en", "de", "es", "fr", "ja", "pt", "ru", "zh")
EXAMPLES_KEPT = 5


def repeat_note(language):
    with speaking(language):
        return tr(REPEAT_NOTE)


REPEAT_NOTES = re.compile("|".join(re.escape(repeat_note(language)) for language in LANGUAGES))


@dataclass
class Outcome:
    """`wrong` counts what must never happen, and `seen` the rest."""

    turns: int = 0
    acts: Counter = field(default_factory=Counter)
    days: Counter = field(default_factory=Counter)
    seen: Counter = field(default_factory=Counter)
    wrong: Counter = field(default_factory=Counter)
    examples: list = field(default_factory=list)

    def blame(self, fault, example):
        self.wrong[fault] += 1
        if self.wrong[fault] <= EXAMPLES_KEPT:
            self.examples.append(f"{fault}, at turn {self.turns}: {str(example)[:600]}")


@dataclass
class Act:
    """What somebody does in one round."""

    text: str
    calls: list = field(default_factory=list)  # the model's first step
    file: tuple | None = None
    press: str = ""  # a button of the chat's open question, in place of `text` where it can be pressed
    answer: str = ""  # the reply is known by this
    signs: tuple = ()  # and has these if the feature worked
    check: Callable = lambda: True  # or this tells
    then: Callable = lambda: None  # called once it has
    name: str = ""
    reply: str | None = None

    def has_worked(self):
        return all(sign in self.reply for sign in self.signs) and self.check()


@dataclass(eq=False)
class Chat:
    name: str
    platform: object
    id: str = ""
    members: list = field(default_factory=list)  # of a room
    partner: "Chat | None" = None
    language: str = "en"
    round: int = 0
    act: Act | None = None
    owed: dict = field(default_factory=dict)  # by token: when it must have come, by Mynah's clock
    items: list = field(default_factory=list)
    facts: list = field(default_factory=list)
    shared: str = ""
    question: str = ""  # the token in the message that waits for approval
    passed_on: set = field(default_factory=set)
    forgotten: set = field(default_factory=set)
    standing: list = field(default_factory=list)  # as of the last look
    lately: deque = field(default_factory=lambda: deque(maxlen=8))

    def token(self, kind):
        return f"{kind}{self.name}n{self.round}z"

    def may_read(self, token, owner):
        if token in owner.forgotten:
            return False
        if token.startswith("hk"):
            return not self.members
        return self is owner or self in owner.members or (self is owner.partner and token in owner.passed_on)

    async def news(self):
        """The texts that have come since the last look, with those of their files."""
        known = {(shown.id, shown.text) for shown in self.standing}
        self.standing = await self.platform.shown(self.id)
        return [
            shown.text + "".join(FILE + content.decode(errors="replace") for content in shown.files.values())
            for shown in self.standing
            if (shown.id, shown.text) not in known
        ]

    def take(self, text, outcome):
        is_reminder = "⏰ water" in text
        is_listing = self.act and self.act.text.startswith("/")
        if REPEAT_NOTES.search(text):
            outcome.seen["replies marked as a possible repeat"] += 1
        elif (
            TOKEN.search(text) and FILE not in text and (is_reminder or not is_listing)
        ):  # a file has no mark
            if text in self.lately:
                outcome.blame("repeated without a mark", text)
            self.lately.append(text)
        arrived = [token for token in self.owed if (token if is_reminder else f"{PASSED_ON} {token}") in text]
        for token in arrived:
            del self.owed[token]
            outcome.seen["reminders and passed-on messages that came"] += 1
        if self.act and not arrived and not is_reminder:
            self.act.reply = f"{self.act.reply or ''}{text}\n"

    @property
    def is_answered(self):
        return not self.act or (self.act.reply is not None and self.act.answer in self.act.reply)
