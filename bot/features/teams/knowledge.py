"""What agents know besides the chat: each one's own notes, and the folder that all of them share."""

import asyncio
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from agent.context import TurnContext
from agent.tools.base import ToolError
from memory import text_files
from memory.knowledge import agent_notes
from memory.search import words

FILE_BYTES = 2**20
FILES_NAMED = 40  # in the prompt
PASSAGES = 5  # in one result
# Up to 1,500 characters. It ends with a paragraph if it can, and otherwise with a word.
PASSAGE = re.compile(r"\S.{300,1500}?(?:\n\s*\n|\Z)|\S.{0,1500}(?:\s|\Z)|\S.{0,1500}", re.S)


async def notes_section(context: TurnContext) -> str:
    notes = await context.store.read(agent_notes.of, context.audience, context.agent) if context.agent else []
    return f"# Your private notes\n{numbered(notes)}" if notes else ""


def numbered(notes: Sequence[agent_notes.Note]) -> str:
    return "\n".join(f"{note.id}. {note.text}" for note in notes)


async def knowledge_section(context: TurnContext) -> str:
    usable = context.has_tools and context.allows("knowledge")
    names = list(await asyncio.to_thread(files_in, context.home / "knowledge")) if usable else []
    more = ", and more" if len(names) > FILES_NAMED else ""
    return f"The `knowledge` tool has: {', '.join(names[:FILES_NAMED])}{more}." if names else ""


def files_in(folder: Path) -> dict[str, Path]:
    found = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    texts = {name: path for name, path in found.items() if path.suffix.lower() in (".md", ".txt")}
    return {name: path for name, path in texts.items() if "/." not in f"/{name}" and path.is_file()}


def look_up(folder: Path, query: str) -> str:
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
        passages[index][0] for index in words.best_matches(query, [terms for _, terms in passages], PASSAGES)
    ]
    return "\n\n".join((found or ["Nothing has those words."]) + problems[:PASSAGES])


@lru_cache(maxsize=2000)
def _passages(name: str, path: Path, changed: int) -> list[tuple[str, frozenset[str]]]:
    """`changed` is only part of the cache's key."""
    passages = (f"[{name}]\n{passage.strip()}" for passage in PASSAGE.findall(_text(path)))
    return [(passage, frozenset(words.terms(passage))) for passage in passages]


def _text(path: Path) -> str:
    if path.stat().st_size > FILE_BYTES:
        raise ToolError(f"{path.name} is not read: it is larger than 1 MiB.")
    try:
        return text_files.read_text(path)
    except UnicodeError:
        raise ToolError(f"{path.name} is not read: it is not a text file.") from None
