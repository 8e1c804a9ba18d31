"""Wires the tools, the pinned facts in the prompt, and the chat commands."""

from functools import partial

from agent.agent import Stability
from agent.context import TurnContext
from bot.app import App
from bot.features.facts.tools import fact_tools
from i18n import tr_noop
from memory.knowledge import facts
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.facts.commands import forget, remember, show


async def pinned_section(app: App, context: TurnContext) -> str:
    pinned = await app.store.peek(facts.pinned, context.audience, app.memory_config)
    marks = await app.store.read(facts.marks, pinned) if pinned else {}
    titles = {"user": "About the user" if context.direct else "About the people here", "memory": "Your notes"}
    parts = []
    for target, title in titles.items():
        if lines := [_line(fact, marks) for fact in pinned if facts.section(fact) == target]:
            parts.append("\n- ".join([f"# {title}", *lines]))
    return "\n\n".join(parts)


def _line(fact: facts.Fact, marks: dict[int, str]) -> str:
    return " ".join(fact.text.split()) + marks[fact.id]


def install(app: App) -> None:
    app.agent.toolbox.add(*fact_tools(app.searcher))
    app.agent.prompt_sections.append((Stability.CHANGING, partial(pinned_section, app)))
    add = partial(app.commands.add, role="child")
    add("memory", tr_noop("Show what I know here, and from where"), show, usage=tr_noop("[number or words]"))
    add("remember", tr_noop("Keep a fact"), remember, usage=tr_noop("FACT"))
    add("forget", tr_noop("Forget a fact"), forget, usage=tr_noop("NUMBER or WORDS"))
