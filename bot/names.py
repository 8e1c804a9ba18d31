"""Works out whom somebody means by a name, a nickname, "everyone" or "the family group"."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from i18n import tr, tr_noop
from memory.errors import Refusal
from memory.identity.nicknames import Nickname
from memory.lazy import lazy_pattern
from memory.people import Person
from memory.rooms import Room
from memory.scopes import OPERATOR

NOT_MET = tr_noop("someone who has not written to me yet")
MOST_CANDIDATES = 12
MOST_AT_ONCE = 20
LONGEST = 400  # characters, of the names of several

_LEADING = lazy_pattern(
    r"^(?:(?:my|our|the|meine?[mnr]?|unsere?[mnr]?|der|die|dem|mi|el|la|mon|ma|le|meu|minha"
    r"|мой|моя|моему|моей|мою)\s+|我们?的?|私の)(?=\S)"
)
_GROUP = lazy_pattern(
    r"\b(?:group ?chat|group|chat|channel|room|kanal|grupo|groupe|canal|групп[аеу]|чате?)\b"
    r"|n?gruppe\b|群[组組聊]?$|グループ"
)
_EVERYONE = lazy_pattern(
    r"every(?:one|body)(?: else)?|all(?: members| of (?:us|them))?|us all|others|(?:whole )?household"
    r"|alle|todos|tout le monde|tous|все[мх]?|大家|所有人|みんな"
)
# These mean everyone, unless a room is called so.
_HOME = lazy_pattern(r"(?:whole )?(?:family|team)|allen|famil(?:ie|ia|le)|семь[яе]|全家|家人|家族")
_MYSELF = lazy_pattern(r"me|myself|mir|mich|moi|мне|меня|我")
_AND = lazy_pattern(r"\s*(?:[,&、]|\s(?:and|und|y|et|e|и)\s|和)\s*(?:and\s+)?")


@dataclass(frozen=True)
class Recipient:
    address: str
    person: Person | None = None
    room: Room | None = None  # with neither, somebody whom Mynah has not met yet
    called: tuple[str, ...] = field(default=(), compare=False)  # names that leave no doubt about them

    @property
    def name(self) -> str:
        if self.room:
            return self.room.name or tr("the group")
        return self.person.name if self.person and self.person.account.is_met else tr(NOT_MET)

    @property
    def scope(self) -> int:
        return self.room.scope if self.room else self.person.account.scope if self.person else 0

    @property
    def scopes(self) -> list[int]:
        return self.person.scopes if self.person else [self.scope]


class Unclear(Refusal):
    """A name that fits nobody, or several."""

    def __init__(self, text: str, name: str, candidates: Sequence[str], is_known: bool) -> None:
        super().__init__(text)
        self.name = name
        self.candidates = candidates  # the likeliest first, each by a name that fits only them
        self.is_known = is_known  # it fits several


@lru_cache(4096)
def key(name: str) -> str:
    """The same for "My Husband" and "husband", or "Léa" and "@lea"."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", _LEADING.sub("", _lower(name))))
    letters = (c if unicodedata.category(c)[0] in "LNM" else " " for c in plain.replace("\ufe0f", ""))
    return unicodedata.normalize("NFC", " ".join("".join(letters).split())) or _lower(name)


def is_reserved(name: str) -> bool:
    return bool(_EVERYONE.fullmatch(key(name)) or _MYSELF.fullmatch(key(name)))


def listed(recipients: Iterable[Recipient]) -> str:
    return ", ".join(recipient.name for recipient in recipients)


def reachable(people: Iterable[Person]) -> list[Recipient]:
    """Each admitted person, at the newest of their accounts that has a direct chat."""
    found = []
    for person in people:
        account = max(
            person.accounts, key=lambda one: (one.channel != "web" and bool(one.direct_chat), one.scope)
        )
        if person.role:
            found.append(Recipient(account.address, person.through(account)))
    return found


@dataclass(frozen=True)
class Directory:
    """Those whom a sender can name in one chat."""

    known: Sequence[Recipient]
    sender: Person | None = None
    nicknames: Sequence[Nickname] = ()
    here: Room | None = None

    def one(self, wanted: str) -> Recipient:
        found = self.all(wanted)
        if len(found) > 1:
            names = [self.label(one) for one in found]
            text = tr("That can be for only one of them: {names}.", names=", ".join(names))
            raise Unclear(text, wanted, names, is_known=True)
        return found[0]

    def all(self, wanted: str) -> list[Recipient]:
        """Raises `Unclear`. One whom the words only suggest has them not among `called`."""
        if len(wanted) > LONGEST:
            raise Refusal(tr("A recipient's name may have {longest} characters.", longest=LONGEST))
        parts = (
            [wanted] if self._readings(wanted)[0] else [part for part in _AND.split(wanted) if part.strip()]
        )
        found = {one.address: one for part in parts or [wanted] for one in self._meant(part.strip())}
        if len(found) > MOST_AT_ONCE:
            raise Refusal(
                tr(
                    "I write to at most {most_at_once} chats at once. Name a group instead.",
                    most_at_once=MOST_AT_ONCE,
                )
            )
        return list(found.values())

    def label(self, one: Recipient) -> str:
        """Their name, with what tells them from a namesake."""
        if self._fits_only(one.name, one):
            return one.name
        by_platform, by_number = _labels(one)
        return by_platform if self._fits_only(by_platform, one) else by_number

    def short_name(self, one: Recipient) -> str:
        first = one.name.partition(" ")[0]
        return first if one.person and self._fits_only(first, one) else self.label(one)

    def nicknames_of(self, one: Recipient) -> list[str]:
        return [nickname.text for nickname in self.nicknames if set(nickname.meant) & set(one.scopes)]

    def others(self) -> list[Recipient]:
        """The other members. The terminal is nobody, unless it is linked."""
        people = ((one, one.person) for one in self.known if one.person and one.person.scopes != [OPERATOR])
        sender = self.sender.id if self.sender else None
        return [one for one, person in people if person.is_at_least("member") and person.id != sender]

    def rooms_like(self, wanted: str) -> list[Room]:
        """All that the words could mean or be mistaken for, so that the platform is asked only of those."""
        words = set(_room_key(wanted).split()) | set(key(wanted).split())
        given = {
            scope
            for nickname in self.nicknames
            if key(nickname.text) in key(wanted)
            for scope in nickname.meant
        }
        return [
            one.room
            for one in self.known
            if one.room
            if one.address == wanted.strip()
            or one.scope in given
            or _GROUP.search(key(wanted))
            or words & {*key(one.name).split(), *_room_key(one.name).split()}
        ]

    def _meant(self, wanted: str) -> list[Recipient]:
        readings, is_sure = self._readings(wanted)
        if len(readings) != 1:
            raise self._unclear(wanted, [one for reading in readings for one in reading])
        return [replace(one, called=(wanted,) * is_sure + self._names(one)) for one in readings[0]]

    def _names(self, one: Recipient) -> tuple[str, ...]:
        names = [one.name, *self.nicknames_of(one), *([one.name.partition(" ")[0]] if one.person else [])]
        bare = [_LEADING.sub("", _lower(name)) for name in names]
        return tuple(name for name in bare if self._fits_only(name, one))

    def _fits_only(self, name: str, one: Recipient) -> bool:
        return self._readings(name) == ([[one]], True)

    def _readings(self, wanted: str) -> tuple[list[list[Recipient]], bool]:
        """Each way to read the words, with all whom it takes in, and whether they leave no doubt."""
        name = key(wanted)
        if ":" in wanted and (found := [at for one in self.known if (at := _at(one, wanted.strip()))]):
            return [[one] for one in found], True
        if _MYSELF.fullmatch(name):
            return [[one] for one in self.known if self.sender and self.sender.id in one.scopes], True
        if _EVERYONE.fullmatch(name):
            return self._everyone(), True
        for nickname in reversed(self.nicknames):
            if key(nickname.text) == name:
                meant = [one for one in self.known if set(nickname.meant) & set(one.scopes)]
                return [meant] if meant else [], True
        is_label = "#" in wanted or "(" in wanted
        if is_label and (found := [one for one in self.known if name in map(key, _labels(one))]):
            return [[one] for one in found], True
        if name in self._by_name:
            return [[one] for one in self._by_name[name]], True
        return self._loose_readings(wanted)

    def _loose_readings(self, wanted: str) -> tuple[list[list[Recipient]], bool]:
        name, words = key(wanted), set(_room_key(wanted).split())
        says_group, is_home = bool(_GROUP.search(name)), bool(_HOME.fullmatch(_room_key(wanted)))
        rooms = [[one] for one in self.known if one.room and self._may_show(one)]
        found = [room for room in rooms if words and words <= set(_room_key(room[0].name).split())]
        if found and (says_group or is_home):
            return found, True
        if says_group:  # "the family group" may be called anything
            return rooms if is_home or not words else [], not words
        if is_home:
            return self._everyone(), False
        people = [[one] for one in self.known if one.person and words and words <= set(key(one.name).split())]
        return people + found, False

    def _everyone(self) -> list[list[Recipient]]:
        """In a room, that is the room."""
        found = (
            [one for one in self.known if one.room and self._may_show(one)] if self.here else self.others()
        )
        return [found] if found else []

    def _may_show(self, one: Recipient) -> bool:
        """A room is told of none of the sender's other rooms that they did not name in full."""
        return not self.here or one.scope == self.here.scope

    @cached_property
    def _by_name(self) -> dict[str, list[Recipient]]:
        """A plain "Ben" fits Ben Miller as well as Ben."""
        found = defaultdict(list)
        for one in self.known:
            full = (
                {key(account.name) for account in one.person.accounts if account.is_met}
                if one.person
                else set()
            )
            for name in full | {name.partition(" ")[0] for name in full} if one.person else [key(one.name)]:
                found[name].append(one)
        return found

    def _unclear(self, wanted: str, fitting: list[Recipient]) -> Unclear:
        rooms = [one for one in self.known if one.room and not self.here]
        is_group = bool(_GROUP.search(key(wanted)))

        def likeness(one: Recipient) -> float:
            alike = difflib.SequenceMatcher(None, key(wanted), key(one.name)[: len(wanted) + 2]).ratio()
            return (alike if alike > 0.6 else 0) + (is_group and bool(one.room))

        possible = fitting or sorted([*self.others(), *rooms], key=likeness, reverse=True)
        candidates = [self.label(one) for one in possible[:MOST_CANDIDATES]]
        if fitting:
            text = tr_noop("“{name}” could be several: {candidates}. Which one is meant?")
        elif not possible:
            text = tr_noop("I know nobody called “{name}”. They need to write to me once.")
        elif len(possible) > MOST_CANDIDATES:
            text = tr_noop("I know nobody called “{name}”. Among others, I know {candidates}.")
        else:
            text = tr_noop("I know nobody called “{name}”. I know {candidates}.")
        return Unclear(
            tr(text, name=wanted, candidates=", ".join(candidates)), wanted, candidates, bool(fitting)
        )


def _lower(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _room_key(name: str) -> str:
    return " ".join(_GROUP.sub(" ", key(name)).split()).replace("familien", "familie")


def _labels(one: Recipient) -> tuple[str, str]:
    number = one.person.id if one.person else one.scope
    return f"{one.name} ({one.address.partition(':')[0].title()})", f"{one.name} #{number}"


def _at(one: Recipient, address: str) -> Recipient | None:
    """With that very account of a person's."""
    if not (person := one.person):
        return one if one.address == address else None
    for account in person.accounts:
        if address in (
            account.address,
            *(f"{account.channel}:{mark}{account.user_id}" for mark in ("", "~")),
        ):
            return Recipient(account.address, person.through(account))
    return None
