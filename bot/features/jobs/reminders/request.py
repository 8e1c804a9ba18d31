"""Reads what `/remind` says beside the time: whom it is for, and whether it repeats until it is done."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_UNTIL_DONE = re.compile(
    r"(?i)(?:[\s,](?:until (?:done|confirmed|\w+ confirms?)"
    r"|bis (?:es )?(?:erledigt|bestätigt)(?: ist)?|bis zur bestätigung"
    r"|hasta (?:que (?:est[ée] hecho|(?:lo )?confirme)|confirmar(?:lo)?)"
    r"|jusqu['’][àa] (?:confirmation|ce que ce soit fait)"
    r"|at[ée] (?:confirmar|concluir|estar feito|ser feito)"
    r"|пока не (?:сделаю|сделано|подтвержу|подтвердит)|до подтверждения)"
    r"|[\s,，、]*(?:直到我?(?:完成|做完|确认)(?:为止)?|(?:完了する|完了|終わる|確認する)まで))[.!。！]?$"
)
_IN_ENGLISH = re.compile(
    r"(?i)((?:[^\W\d]+ ){0,2}?[^\W\d]+)(?= to | at | in | on | every | tomorrow | tonight )\s+"
)
# Each says beyond doubt that the name is the reader's. "Ben at 5 dentist" is about Ben.
_MARKED = (
    r"[@＠](\S+)\s+",
    r"(?i)(?:a|à|ao) ([^\W\d]+),?\s+(?=.*\b(?:que|de|d['’]))",
    r"(?i)([^\W\d]+),?\s+(?=.*\b(?:daran|dass|что) )",
    r"(\w{1,12}?)へ[、\s]+",
    r"(?:提醒|[@＠])\s*([A-Za-z]+)[，,\s]*",
    *(rf"(?:提醒|[@＠])\s*([^\W\dA-Za-z]{{{length}}})[，,\s]*" for length in (4, 3, 2, 1)),
)


class Addressee(NamedTuple):
    name: str
    rest: str
    may_be_room: bool


def without_until_done(said: str) -> tuple[str, bool]:
    rest, found = _UNTIL_DONE.subn("", said)
    return rest, bool(found)


def first_word(said: str) -> Addressee | None:
    """It may be the reader's name, or what the reminder is about."""
    match = re.match(r"([^\W\d]+)[,:]?\s+", said) if "に" not in said[:13] else re.match(r"(\w+?)に", said)
    return Addressee(match[1], said[match.end() :], False) if match else None


def addressees(said: str) -> Iterator[Addressee]:
    """The ways in which the words may begin with a reader's name."""
    if (match := _IN_ENGLISH.match(said)) and re.search(" (to|about|that) ", said):
        yield Addressee(match[1], said[match.end() :], match[1].lower().startswith(("the ", "every")))
    for pattern in _MARKED:
        if match := re.match(pattern, said):
            yield Addressee(match[1], said[match.end() :], said.startswith(("@", "＠")))
