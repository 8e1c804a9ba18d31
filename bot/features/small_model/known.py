"""What the chat already has: it settles what a name stands for, and what is to be removed."""

import re
from dataclasses import dataclass

from agent.confirming import UNSPACED
from agent.context import TurnContext
from bot.app import App
from bot.features.jobs import service as jobs
from bot.features.lists import service as lists
from bot.gateway.chat import actor_of, chat_of
from memory.knowledge import facts
from memory.search import words


@dataclass
class Known:
    app: App
    context: TurnContext

    async def name_in(self, text: str) -> str:
        """The first member, nickname, or room of the sender's that the text has."""
        found = []
        for name in await self._names():
            if place := re.search(_as_written(name), text, re.IGNORECASE):
                found.append((place.start(), -len(name), name))
        return min(found)[-1] if found else ""

    async def holding(self, text: str) -> set[str]:
        """The tools that could remove something with one of these words."""
        context = self.context
        actor = await actor_of(context)
        reminders = await context.store.read(jobs.latest_first, actor)
        stored = {
            "remove_from_list": await lists.open_texts(self.app, actor),
            "cancel_reminder": [job.text for job in reminders if job.next_run or job.again],
            "forget_fact": [fact.text for fact in await context.store.read(facts.current, context.audience)],
        }
        wanted = words.telling(words.terms(text))
        return {tool for tool, texts in stored.items() if set(words.terms("\n".join(texts))) & set(wanted)}

    async def _names(self) -> list[str]:
        directory = await chat_of(self.context).directory()
        known = [*directory.others(), *(one for one in directory.known if one.room)]
        names = [name for one in known for name in (one.name, directory.short_name(one))]
        return [name for name in [*names, *(one.text for one in directory.nicknames)] if name.strip()]


def _as_written(name: str) -> str:
    """A pattern. Russian declines names: Маша, Маше; Борис, Борису."""
    letter = rf"[^\W{UNSPACED}]"
    if re.fullmatch("[а-яё]{3,}", name, re.IGNORECASE):
        return rf"\b{re.sub('[аяйь]$', '', name)}(?:[аяйьеиыую]|[ое][йм])?\b"
    return rf"(?<!{letter}){re.escape(name)}(?!{letter})"
