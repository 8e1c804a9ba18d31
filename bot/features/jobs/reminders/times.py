"""Settles when a reminder is due, and asks the person for what their words leave open."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from adapters.markdown import escape_markdown
from bot.features.jobs.service import ZONE_QUESTION
from memory import people
from memory.chats.questions import Question
from memory.people import Person
from scheduler import phrases
from scheduler.phrases import Found, NotASchedule, UnclearTime
from scheduler.zones import ScheduleError, ZoneNeeded, find_zone

MOST_QUESTIONS = 3
Reader = Callable[[str, float], Found]  # given a zone and the present


@dataclass
class Dialogue:
    """With whoever sets a reminder. Its questions are stored, so it takes the same course after a restart."""

    person: Person
    zone: str
    ask: Callable[[Question], Awaitable[str | None]]
    step: Callable[..., Awaitable[Any]]
    key: str = ""
    asked: int = 0

    async def answer_to(self, text: str, options: list[str] | None = None) -> str:
        self.asked += 1
        answer = await self.ask(Question(key=f"{self.key}:{self.asked}", text=text, options=options or []))
        if answer is None:
            raise ScheduleError(f"Nothing was saved, as no answer came to this question: {text}")
        return answer

    async def when(self, read: Reader, said: str) -> Found:
        """`said` has the words that `read` reads, for an answer to complete."""
        answer = ""
        for _ in range(MOST_QUESTIONS):
            try:
                return await self._in_their_zone(read)
            except NotASchedule:
                if answer:
                    break
                answer = await self.answer_to("When should I remind you?")
                said = answer
                read = _finding(answer)
            except UnclearTime as unclear:
                answer = await self.answer_to(escape_markdown(str(unclear)))
                read = _completing(said, answer)
        raise ScheduleError(f"Nothing was saved, as I could read no time in the answer: {answer}")

    async def _in_their_zone(self, read: Reader) -> Found:
        with suppress(ZoneNeeded):
            return read(self.zone, time.time())
        answer = await self.answer_to(ZONE_QUESTION)
        try:
            self.zone = find_zone(answer.strip(" .!")).key
        except ScheduleError as error:
            answer = await self.answer_to(escape_markdown(str(error)))
            self.zone = find_zone(answer.strip(" .!")).key
        await self.step(people.change, self.person.account.scope, timezone=self.zone)
        return read(self.zone, time.time())


def _finding(words: str) -> Reader:
    return lambda zone, now: phrases.find(words, zone, now)


def _completing(said: str, answer: str) -> Reader:
    return lambda zone, now: phrases.find(f"{said} {answer}", zone, now)
