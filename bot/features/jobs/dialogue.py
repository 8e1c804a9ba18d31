"""Settles when a job is due, and asks the person for what their words leave open."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from i18n import tr, tr_noop
from memory import people
from memory.chats.questions import Question
from memory.lazy import lazy_imports
from memory.people import Person
from scheduler.zones import ScheduleError, ZoneNeeded, find_zone

with lazy_imports():
    from scheduler import phrases
    from scheduler.phrases import find

MOST_QUESTIONS = 3
WHEN_QUESTION = tr_noop("When should I remind you?")
ZONE_QUESTION = tr_noop("Which time zone are you in? Name it or its city, such as Europe/Berlin or New York.")
Reader = Callable[[str, float, str], "phrases.Found"]  # given a zone, the present and a locale


@dataclass
class Dialogue:
    """With whoever sets a job. Its questions are stored, so it takes the same course after a restart."""

    person: Person
    zone: str
    ask: Callable[[Question], Awaitable[str | None]]
    step: Callable[..., Awaitable[Any]]
    key: str = ""
    insists: bool = (
        False  # no capable model can put a missing or impossible time right, so the person is asked
    )

    @classmethod
    def of(cls, context: TurnContext) -> Self:
        """For a tool's call."""
        person = context.person
        return cls(person, person.timezone, context.chat.ask, context.step, context.call, context.small_model)

    async def known_zone(self) -> str:
        return self.zone or await self.ask_zone()

    async def answer_to(self, topic: str, text: str, options: list[str] | None = None) -> str:
        answer = await self.ask(Question(key=f"{self.key}:{topic}", text=text, options=options or []))
        if answer is None:
            raise ScheduleError(tr("Nothing was saved, because my question got no answer."))
        return answer

    async def when(
        self, read: Reader, read_answer: "Callable[[str, str, float, str], phrases.Found]" = find
    ) -> "phrases.Found":
        """`read_answer` reads an answer that gives the whole time anew."""
        for asked in range(MOST_QUESTIONS + 1):
            try:
                return await self._in_their_zone(read)
            except ZoneNeeded:
                raise
            except phrases.UnclearTime as unclear:
                question = escape_markdown(str(unclear))
                reader: Callable[[str, str, float, str], phrases.Found] = partial(phrases.answered, unclear)
            except phrases.NotASchedule:
                if asked:
                    break
                if not self.insists:
                    raise
                question, reader = tr(WHEN_QUESTION), read_answer
            except ScheduleError as error:
                if not self.insists:
                    raise
                question, reader = f"{escape_markdown(str(error))} {tr(WHEN_QUESTION)}", read_answer
            if asked < MOST_QUESTIONS:
                answer = await self.answer_to(f"when{asked}", question)
                read = partial(reader, answer)
        raise ScheduleError(
            tr("Nothing was saved, because I could read no time in the answer: {answer}", answer=answer)
        )

    async def ask_zone(self) -> str:
        """Asked once: the answer is kept with the person's account."""
        question = tr(ZONE_QUESTION)
        for topic in ("zone", "zone again"):
            answer = await self.ask(Question(key=f"{self.key}:{topic}", text=question))
            if answer is None:
                raise ZoneNeeded(tr("Nothing was scheduled, because I do not know your time zone."))
            try:
                self.zone = find_zone(answer.strip(" .!。！")).key
            except ScheduleError as error:
                question = escape_markdown(str(error))
            else:
                await self.step(people.change, self.person.account.scope, timezone=self.zone)
                return self.zone
        raise ZoneNeeded(
            tr("Nothing was scheduled, because I know no time zone {answer}.", answer=f"{answer!r:.80}")
        )

    async def _in_their_zone(self, read: Reader) -> "phrases.Found":
        with suppress(ZoneNeeded):
            return read(self.zone, time.time(), self.person.locale)
        return read(await self.ask_zone(), time.time(), self.person.locale)
