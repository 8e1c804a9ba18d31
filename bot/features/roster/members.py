"""The lines of the prompt that name the members and the rooms, in a bounded space."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from agent.scanner import scan
from bot.names import Directory, Recipient

MOST_NAMED = 12
NAME_LENGTH = 40
ROOM_BYTES, ALL_BYTES = 120, 440  # in a request


def lines(directory: Directory, title: str, has_more: bool) -> list[str]:
    """Where all does not fit, surnames go first, then the last people."""
    rooms = sorted((one for one in directory.known if one.room and one.room.name), key=lambda one: one.name)
    groups = _first_that_fits(_room_lines(directory, rooms), ROOM_BYTES)
    members = sorted(directory.others(), key=lambda one: not directory.nicknames_of(one))
    people = _first_that_fits(_member_lines(directory, title, members, has_more), ALL_BYTES - _size(groups))
    return [people, groups]


def quoted(name: str) -> str:
    """People choose these themselves, so they are kept short, quoted and free of orders."""
    plain = " ".join(name.replace('"', "'").split())[:NAME_LENGTH]
    return '"?"' if scan(plain) else f'"{plain}"'


def _room_lines(directory: Directory, rooms: Sequence[Recipient]) -> Iterator[str]:
    for count in range(min(len(rooms), MOST_NAMED), 0, -1):
        named = ", ".join(_entry(directory, one, directory.label) for one in rooms[:count])
        yield f"Their groups: {named}{', and more' * (count < len(rooms))}."


def _member_lines(
    directory: Directory, title: str, members: Sequence[Recipient], has_more: bool
) -> Iterator[str]:
    most = min(len(members), MOST_NAMED)
    tries = [(most, directory.label), *((count, directory.short_name) for count in range(most, 0, -1))]
    for count, name in tries if members else ():
        places = defaultdict(list)
        for one in members[:count]:
            assert one.person
            place = ", ".join(filter(None, [one.person.timezone, one.person.language]))
            places[place].append(_entry(directory, one, name))
        parts = [f"[{place}] " * bool(place) + ", ".join(named) for place, named in sorted(places.items())]
        yield f"{title}: {'; '.join(parts)}{'; and more' * (has_more or count < len(members))}."


def _entry(directory: Directory, one: Recipient, name: Callable[[Recipient], str]) -> str:
    role = one.person.role if one.person and one.person.role != "member" else ""
    about = ", ".join(filter(None, [role, *map(quoted, directory.nicknames_of(one)[-2:])]))
    return f"{quoted(name(one))} ({about})" if about else quoted(name(one))


def _first_that_fits(choices: Iterator[str], size: int) -> str:
    line = ""
    for line in choices:
        if _size(line) <= size:
            break
    return line


def _size(line: str) -> int:
    return len(json.dumps(line, ensure_ascii=False).encode())
