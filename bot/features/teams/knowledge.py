"""What agents know besides the chat: each one's own notes, and the folder that all of them share."""

import asyncio
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from sqlalchemy import Connection

from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError, tool
from bot.features.facts import service as remembering
from memory import inbox, provenance
from memory.knowledge import agent_notes
from memory.search import words

NOTES_CHARS = 8000  # of one agent in one chat's scope
FILE_BYTES = 2**20
FILES_NAMED = 40
PASSAGES = 5
PASSAGE = re.compile(r"\S.{300,1500}?(?:\n\s*\n|\Z)|\S.{0,1500}(?:\s|\Z)|\S.{0,1500}", re.S)


def notes_tool(is_resident: Callable[[TurnContext], bool]) -> Tool:
    async def agent_notes(context: TurnContext, add: str = "", remove: list[int] | None = None) -> Result:
        """Keep a short, lasting note that only you see, or remove notes by id. Returns your notes."""
        text = " ".join(remembering.checked(add).split()) if add else ""
        notes = await context.store.write(inbox.step, context.turn, _change, context, text, remove or [])
        return Result(_listed(notes) or "You have no notes.", provenance.rows("agent_notes", notes))

    return Tool(agent_notes, "write", when=is_resident)


async def notes_section(context: TurnContext) -> str:
    notes = await context.store.read(agent_notes.of, context.audience, context.agent) if context.agent else []
    return f"# Your private notes\n{_listed(notes)}" if notes else ""


def _change(db: Connection, context: TurnContext, text: str, remove: list[int]) -> list[agent_notes.Note]:
    audience, agent = context.audience, context.agent
    notes = agent_notes.of(db, audience, agent)
    if unknown := set(remove) - {note.id for note in notes}:
        raise ToolError(f"You have no note {min(unknown)}.")
    agent_notes.remove(db, audience, remove)
    kept = [note.text for note in notes if note.id not in remove]
    if text and text not in kept:
        if sum(map(len, kept)) + len(text) > NOTES_CHARS:
            raise ToolError(f"Not saved: your notes hold {NOTES_CHARS:,} characters. Remove some.")
        agent_notes.add(db, audience.scope, context.turn.author, agent, text)
    return agent_notes.of(db, audience, agent)


def _listed(notes: Sequence[agent_notes.Note]) -> str:
    return "\n".join(f"{note.id}. {note.text}" for note in notes)


@tool("read", role="guest", when=lambda context: (context.home / "knowledge").is_dir())
async def knowledge(context: TurnContext, query: str) -> str:
    """Search the team's knowledge folder by keywords, or read one of its files by name."""
    return await asyncio.to_thread(_look_up, context.home / "knowledge", query)


async def knowledge_section(context: TurnContext) -> str:
    usable = context.has_tools and context.allows("knowledge")
    names = list(await asyncio.to_thread(files_in, context.home / "knowledge")) if usable else []
    more = ", and more" if len(names) > FILES_NAMED else ""
    return f"The `knowledge` tool has: {', '.join(names[:FILES_NAMED])}{more}." if names else ""


def files_in(folder: Path) -> dict[str, Path]:
    found = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    texts = {name: path for name, path in found.items() if path.suffix.lower() in (".md", ".txt")}
    return {name: path for name, path in texts.items() if "/." not in f"/{name}" and path.is_file()}


def _look_up(folder: Path, query: str) -> str:
    files = files_in(folder)
    if query in files:
        return _text(files[query])
    passages: list[tuple[str, frozenset[str]]] = []
    problems = []
    for name, path in files.items():
        try:
            passages += _passages(name, path, path.stat().st_ctime_ns)
        except ToolError as error:
            problems.append(str(error))
    found = [
        passages[place][0] for place in words.best_matches(query, [terms for _, terms in passages], PASSAGES)
    ]
    return "\n\n".join((found or ["Nothing has those words."]) + problems[:PASSAGES])


@lru_cache(maxsize=2000)
def _passages(name: str, path: Path, changed: int) -> list[tuple[str, frozenset[str]]]:
    passages = (f"[{name}]\n{passage.strip()}" for passage in PASSAGE.findall(_text(path)))
    return [(passage, frozenset(words.terms(passage))) for passage in passages]


def _text(path: Path) -> str:
    if path.stat().st_size > FILE_BYTES:
        raise ToolError(f"{path.name} is not read: it is larger than 1 MiB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise ToolError(f"{path.name} is not read: it is not saved as UTF-8.") from None
