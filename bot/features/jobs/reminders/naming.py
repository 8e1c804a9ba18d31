"""Finds the reminder that somebody means: by its number, by its words, or as "it"."""

import re
from collections.abc import Sequence

from bot.features.jobs.reminders.vocabulary import COMMON, IT, is_among, meaningful, words
from memory.work.jobs import Job


def number_in(name: str) -> int | None:
    match = re.fullmatch(r"\D*?(\d{1,18})\W*", name)
    return int(match[1]) if match and not meaningful(name.replace(match[1], " ")) else None


def names_none(name: str) -> bool:
    """Whether it only points at a reminder, as "it" and "the last one" do."""
    return not meaningful(name) and number_in(name) is None


def points_back(sentence: str) -> bool:
    return names_none(sentence) or IT.occur_in(words(sentence))


def named(name: str, reminders: Sequence[Job]) -> list[Job]:
    """Those that fit best. One that shares only some words does not: "call dad" is not "call mum"."""
    if (number := number_in(name)) is not None:
        return [job for job in reminders if job.id == number]
    wanted = meaningful(name)
    scores = [_fit(wanted, meaningful(f"{job.name} {job.text[:500]}")) for job in reminders]
    best = max(scores, default=0)
    return [job for job, score in zip(reminders, scores, strict=True) if score == best > 0]


def resembling(name: str, reminders: Sequence[Job]) -> list[Job]:
    wanted = meaningful(name)
    return [job for job in reminders if any(is_among(word, wanted) for word in meaningful(job.text[:500]))]


def _fit(wanted: list[str], held: list[str]) -> int:
    if not (_covers(held, wanted) or _covers(wanted, held)):
        return 0
    return sum(is_among(word, held) for word in wanted)


def _covers(whole: list[str], part: list[str]) -> bool:
    return bool(part) and all(is_among(word, whole) for word in COMMON.removed_from(part) or part)
