"""Whom a name means, without a chat."""

import random

import pytest

from bot import names
from bot.names import Directory, Recipient, Unclear
from memory.errors import Refusal
from memory.identity.nicknames import Nickname
from memory.people import Account, Person
from memory.rooms import Room


def person(scope, name, channel="telegram", role="member"):
    account = Account(scope, scope, channel, str(1000 + scope), name)
    return Recipient(account.address, Person(account, (account,), role))


def room(scope, name):
    return Recipient(f"telegram:-{scope}", room=Room(scope, "telegram", f"-{scope}", name))


ANN = person(10, "Ann")
PEOPLE = [
    ANN,
    person(11, "Ben Miller"),
    person(12, "Léa"),
    person(13, "Allen"),
    person(14, "Gus", role="guest"),
]
ROOMS = [room(20, "Miller Family 🏠"), room(21, "Zed's party")]
GIVEN = [
    Nickname(scope=10, author=10, text="my husband", meant=[11]),
    Nickname(scope=10, author=10, text="the kids", meant=[12, 13]),
    Nickname(scope=10, author=10, text="我老公", meant=[11]),
]
HOME = Directory([*PEOPLE, *ROOMS], ANN.person, GIVEN)


@pytest.mark.parametrize(
    ("wanted", "meant", "is_sure"),
    [
        ("@ben", "Ben Miller", True),
        ("lea", "Léa", True),
        ("Allen", "Allen", True),
        ("Husband", "Ben Miller", True),
        ("老公", "Ben Miller", True),
        ("the kids", "Léa, Allen", True),
        ("everyone", "Ben Miller, Léa, Allen", True),
        ("me", "Ann", True),
        ("the family group", "Miller Family 🏠", True),
        ("the family", "Miller Family 🏠", True),
        ("telegram:1011", "Ben Miller", True),
        ("Zed", "Zed's party", False),
        ("the team", "Ben Miller, Léa, Allen", False),
    ],
)
def test_what_is_understood(wanted, meant, is_sure):
    found = HOME.all(wanted)
    assert names.listed(found) == meant
    assert all((wanted in one.called) == is_sure for one in found)


def test_several_can_be_named_at_once():
    assert names.listed(HOME.all("Léa, my husband and Ben")) == "Léa, Ben Miller"


@pytest.mark.parametrize(
    ("wanted", "first"),
    [
        ("Alen", "Allen"),
        ("Miller", "Ben Miller"),
        ("the group", "Miller Family 🏠"),
        ("Ben's mum", "Ben Miller"),
    ],
)
def test_nothing_is_guessed_and_the_likeliest_candidate_comes_first(wanted, first):
    with pytest.raises(Unclear) as raised:
        HOME.all(wanted)
    assert raised.value.candidates[0] == first


def test_a_room_is_not_told_of_the_senders_other_rooms():
    there = Directory(HOME.known, ANN.person, here=ROOMS[0].room)
    assert there.all("everyone") == there.all("the group") == ROOMS[:1]
    for wanted in ("Zed", "party group", "nobody"):
        with pytest.raises(Unclear) as raised:
            there.all(wanted)
        assert "Zed's" not in str(raised.value)


def test_too_many_or_too_long_is_refused():
    crowd = Directory([person(10 + n, f"P{n}") for n in range(30)], ANN.person)
    with pytest.raises(Refusal, match="at most 20 chats"):
        crowd.all("everyone")
    with pytest.raises(Refusal, match="400 characters"):
        crowd.all("x, " * 10_000)


@pytest.mark.parametrize("seed", range(20))
def test_each_label_fits_only_its_bearer_and_is_no_address(seed):
    rng = random.Random(seed)
    pool = [
        "Ben",
        "ben",
        "Ben Miller",
        "Everyone",
        "Me",
        "Family",
        "🙂",
        "王伟",
        "Ann and Ben",
        "The Group",
        "A, B",
    ]
    known = [person(10 + n, rng.choice(pool), rng.choice(["telegram", "slack"])) for n in range(6)]
    known += [room(30 + n, rng.choice([*pool, ""])) for n in range(3)]
    directory = Directory(known, known[0].person)
    for one in known:
        for label in (directory.label(one), directory.short_name(one)):
            assert directory.all(label) == [one] and ":" not in label
