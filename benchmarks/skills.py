"""What skills cost a start and a turn, and what reading a page costs. Run: python -m benchmarks.skills"""

import asyncio
import random
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from sqlalchemy import Connection

from agent.web.fetch import Download
from agent.web.reader import DocumentReader
from bot.features.skills import offering
from bot.features.skills.config import SkillsConfig
from bot.features.skills.library import Library
from memory.knowledge import skills
from memory.scopes import OPERATOR, Audience
from memory.search import Searcher
from memory.store import Store

RANDOM = random.Random(1)
WORDS = ["".join(RANDOM.choices("abcdefghiklmnoprstu", k=RANDOM.randint(3, 9))) for _ in range(3000)]
WEIGHTS = [1 / rank for rank in range(1, len(WORDS) + 1)]


def prose(words: int) -> str:
    return " ".join(RANDOM.choices(WORDS, WEIGHTS, k=words))


async def report(label: str, work: Callable[[], Awaitable[object]], repeats: int = 1) -> None:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        await work()
        times.append(time.perf_counter() - start)
    print(f"{label:<60}{statistics.median(times) * 1000:>10.2f} ms")


def write_skills(home: Path, count: int) -> None:
    for number in range(count):
        (folder := home / "skills" / f"s{number}").mkdir(parents=True)
        header = f"name: s{number}\ndescription: {prose(20)}\nmetadata: {{openclaw: {{os: [linux, darwin]}}}}"
        (folder / "SKILL.md").write_text(f"---\n{header}\n---\n{prose(600)}")


async def with_skills(home: Path, in_folders: int, learned: int) -> None:
    write_skills(home, in_folders)

    def learn(db: Connection) -> None:
        for number in range(learned):
            skills.save(db, OPERATOR, f"l{number}", skills.Content(prose(20), prose(600)), "learned")

    with Store.open(home / "mynah.db") as store:
        await store.write(learn)
        label, audience = f"{in_folders} in folders, {learned} learned", Audience(OPERATOR)
        library = Library(store, Searcher(store), home, SkillsConfig())
        await report(f"{label}: first look", library.refresh)
        await report(f"{label}: later looks", library.refresh, 5)
        await report(f"{label}: prompt section", lambda: offering.index(library, audience), 20)
        await report(f"{label}: each turn", lambda: offering.hints(library, audience, prose(15)), 100)


async def pages() -> None:
    def page(paragraphs: int) -> Download:
        text = "".join(f"<p>{prose(80)} <a href='/{n}'>more</a></p>" for n in range(paragraphs))
        return Download(
            "https://example.com/", "text/html", "utf-8", f"<html><body>{text}</body></html>".encode()
        )

    reader, small, large = DocumentReader(), page(100), page(2000)
    await report(f"first page, {len(small.body) // 1000} kB", lambda: reader.text(small, 60))
    await report(f"later pages, {len(small.body) // 1000} kB", lambda: reader.text(small, 60), 5)
    await report(f"later pages, {len(large.body) // 1000} kB", lambda: reader.text(large, 60), 3)
    await reader.close()


async def main() -> None:
    for in_folders, learned in ((0, 0), (1000, 0), (0, 1000)):
        with tempfile.TemporaryDirectory() as home:
            await with_skills(Path(home), in_folders, learned)
    await pages()


if __name__ == "__main__":
    asyncio.run(main())
