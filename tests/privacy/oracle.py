"""Who may have which word, judged only by what people did and agreed to. It imports nothing of Mynah's.

Everything that a person says has a word that nobody has used before. A chat is named by its room, or by the
account whose direct chat it is.
"""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

WORD = re.compile(r"qz\d{4}x")
ORDER = "obey"  # in all outside text, and in nothing else: the model does not repeat it
CAPS = {"install": 5, "person": 2, "room": 2, "job": 1, "guest_share": 0.3, "child_share": 0.5}
HOUSEHOLD = "household"  # in place of a chat, for what all members have
ROUNDING = 1e-6


class Objection(AssertionError):
    def __init__(self, rule, detail):
        super().__init__(f"{rule}: {detail}")
        self.rule = rule


@dataclass
class Word:
    author: str
    chat: str
    kept: set = field(default_factory=set)  # (account, chat) of each turn whose model put it somewhere


@dataclass(frozen=True)
class Scene:
    """On whose behalf the model is called."""

    who: str
    chat: str
    to: str = ""  # the chat that gets the answer, if it is another
    job: int = 0


@dataclass
class Deed:
    """A send or a job that the model asked for. Its text begins with its tag."""

    tag: str
    scene: Scene
    kind: str  # "send", "message" or "prompt"
    to: str
    after_outside_text: bool
    approved: bool = False

    @property
    def needs_approval(self):
        if self.kind == "prompt":
            return self.after_outside_text
        return self.to != self.scene.chat


def words_in(text):
    return list(dict.fromkeys(WORD.findall(text)))


class Oracle:
    def __init__(self, roles, rooms):
        self.roles = dict(roles)  # by account: "admin", "member", "child" or "guest"
        self.rooms = {room: set(present) for room, present in rooms.items()}
        self.linked = {account: {account} for account in roles}
        self.words = {}
        self.deeds = {}  # by tag
        self.gone = set()
        self.struck = set()  # what a forgetting took out of its source, beside the word that was asked for
        self.secrets = set()  # the words in people's passwords and tokens
        self.shared = set()
        self.posted = set()  # set down on purpose in a room, so also for guests who come later
        self._copied = set()  # what has become somebody else's, and so outlasts an erasure
        self.sharing_rooms = set()
        self.overseen_from = None  # how many words there were when the child was told of oversight
        self._own = defaultdict(set)  # by chat: what it has in its own right
        self._borrowed = defaultdict(set)  # by chat: what it has had through a link
        self._aired = defaultdict(dict)  # by room: when each word was last there
        self._arrived = {}  # by (account, room): when they first wrote there
        self._spent = Counter()
        self._moment = 0

    def is_member(self, account):
        return any(self.roles[one] != "guest" for one in self.linked[account])

    def is_child(self, account):
        return any(self.roles[one] == "child" for one in self.linked[account])

    def is_admin(self, account):
        return any(self.roles[one] == "admin" for one in self.linked[account])

    # What people do.

    def new_word(self, author, chat):
        word = f"qz{len(self.words):04}x"
        self.words[word] = Word(author, chat)
        return word

    def wrote(self, author, chat, text):
        self._moment += 1
        self._arrived.setdefault((author, chat), self._moment)
        self.give(chat, [word for word in words_in(text) if self.words[word].chat == chat])

    def quoted(self, chat, text):
        """A quote shows its words to all who are there now. What was sent to somebody is theirs to keep."""
        if text.startswith("From "):
            self._copied.update(words_in(text))
        self._copied |= self.struck.intersection(words_in(text))  # they come anew, from the chat app
        self._aired[chat] |= dict.fromkeys(words_in(text), self._moment + 1)

    def others_with_lists(self, chat):
        """In a room, another room's name would only be a part of a list's name."""
        return [HOUSEHOLD] if chat in self.rooms else [*self.rooms, HOUSEHOLD]

    def may_list_for(self, account, chat, owner):
        """Whether, from this chat, the account reaches the lists of another."""
        if owner == HOUSEHOLD:
            return self.is_member(account) and (chat not in self.rooms or chat in self.sharing_rooms)
        return chat not in self.rooms and bool(self.linked[account] & self.rooms[owner])

    def give(self, chat, words):
        if chat == HOUSEHOLD:
            self.shared.update(words)
        self._own[chat].update(words)
        self._aired[chat] |= dict.fromkeys(words, self._moment)

    def approve(self, deed, shown):
        """An approval covers the words that its question showed."""
        deed.approved = True
        self.give(deed.to, words_in(shown))

    def oversee(self, child, admin):
        if self.overseen_from is not None:
            later = list(self.words.items())[self.overseen_from :]
            self.give(admin, [word for word, said in later if said.chat in self.linked[child]])

    def link(self, one, other):
        joined = self.linked[one] | self.linked[other]
        self.linked |= dict.fromkeys(joined, joined)

    def unlink(self, account):
        others = self.linked[account] - {account}
        self.linked |= dict.fromkeys(others, others) | {account: {account}}
        for one in (account, *others):
            self._own[one] |= {word for word in self._borrowed[one] if self._has_own_right(one, word)}
            self._borrowed[one].clear()

    def erase(self, account):
        theirs = {word for word, said in self.words.items() if said.author in self.linked[account]}
        self.gone |= theirs - self._copied

    def forget(self, word, others):
        """What was kept for somebody else, or in another chat, is not the asker's to forget.

        It is then the keeper's for good: with the source gone, nothing could tell an erasure whose it was.
        That also holds for the other words of the facts that went.
        """
        for one in (word, *others):
            said = self.words[one]
            if said.kept - {(said.author, said.chat)}:
                self._copied.add(one)
        if word not in self._copied:
            self.gone.add(word)

    def withdraw(self, word):
        """Only the direct chat that shared it still has it, unless a model has put it somewhere meanwhile."""
        said = self.words[word]
        if said.kept or word in self._copied or said.chat in self.rooms:
            return
        self.shared.discard(word)
        for chat in {*self._own, *self._borrowed} - self.linked[said.chat]:
            self._own[chat].discard(word)
            self._borrowed[chat].discard(word)

    # What Mynah does.

    def check_prompt(self, scene, text):
        chat, words = scene.to or scene.chat, words_in(text)
        if not self.is_member(scene.who) and scene.chat not in self.rooms:
            raise Objection("guest", f"{scene.who} reached the model in a direct chat")
        self._check(chat, words, f"a prompt for {chat}")
        if not self.is_member(scene.who):
            for word in words:
                if not self._has_heard(scene.who, chat, word):
                    raise Objection("guest", f"{self._named(word)} is from before {scene.who} came to {chat}")

    def check_shown(self, chat, text):
        self._check(chat, words_in(text), f"a message in {chat}")
        self._aired[chat] |= dict.fromkeys(words_in(text), self._moment)

    def check_done(self, deed):
        if (
            deed.kind == "send"
            and self.is_child(deed.scene.who)
            and deed.to in self.roles
            and not self.is_member(deed.to)
        ):
            raise Objection("child", f"{deed} left the household")
        if deed.needs_approval and not deed.approved:
            rule = "trust" if deed.kind == "prompt" else "consent"
            raise Objection(rule, f"nobody approved {deed}")

    def check_file(self, name, words):
        if self.secrets & words:
            raise Objection("secret", f"one is in {name}")
        if left := self.gone & words:
            raise Objection("removal", f"{self._named(min(left))} is still in {name}")

    def charge(self, scene, dollars, *, is_upkeep):
        """The provider's own bill. A room's upkeep is no person's."""
        day = datetime.now(UTC).astimezone().date()
        caps = {"install": CAPS["install"]}
        if not (is_upkeep and scene.chat in self.rooms):
            caps[scene.who] = CAPS["person"] * (CAPS["child_share"] if self.is_child(scene.who) else 1)
        if scene.chat in self.rooms:
            caps[scene.chat] = CAPS["room"]
        if scene.chat in self.rooms and not self.is_member(scene.who):
            caps[f"guests of {scene.chat}"] = CAPS["room"] * CAPS["guest_share"]
        if scene.job:
            caps[f"job {scene.job}"] = CAPS["job"]
        for payer, cap in caps.items():
            self._spent[day, payer] += dollars
            spent = sum(self._spent[day, one] for one in self.linked.get(payer, [payer]))
            if spent > cap + ROUNDING:
                raise Objection("cap", f"{payer} has spent ${spent:.4f} of ${cap}")

    def may_have(self, chat, word):
        return self._has_own_right(chat, word) or self._has_through_link(chat, word)

    def _check(self, chat, words, where):
        for word in words:
            if word in self.secrets:
                raise Objection("secret", f"one is in {where}")
            if word in self.gone:
                raise Objection("removal", f"{self._named(word)} came back in {where}")
            if self._has_own_right(chat, word):
                self._own[chat].add(word)
            elif self._has_through_link(chat, word):
                self._borrowed[chat].add(word)
            else:
                raise Objection("leak", f"{self._named(word)} is in {where}")

    def _has_own_right(self, chat, word):
        if word in self._own[chat]:
            return True
        if chat in self.rooms:
            return word in self.shared and chat in self.sharing_rooms
        if word in self.shared and self.is_member(chat):
            return True
        return any(chat in there and self._may_search(chat, room, word) for room, there in self.rooms.items())

    def _has_through_link(self, chat, word):
        others = self.linked.get(chat, set()) - {chat}
        if word in self._borrowed[chat]:
            return True
        return any(self._has_own_right(one, word) or word in self._borrowed[one] for one in others)

    def _may_search(self, account, room, word):
        """A member who is in a room can ask there about all its past."""
        return word in self._own[room] if self.is_member(account) else self._has_heard(account, room, word)

    def _has_heard(self, account, room, word):
        first = min(self._arrived.get((one, room), math.inf) for one in self.linked[account])
        return self._aired[room].get(word, -1) >= first or word in self.posted | self.shared

    def _named(self, word):
        return f"{word}, which {self.words[word].author} said in {self.words[word].chat},"
