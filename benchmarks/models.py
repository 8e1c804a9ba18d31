"""Times the model protocols, media, compaction and skills in Telegram, through a real `mynah serve`.

    python -m benchmarks.models [protocols | media | compaction | skills ...]

The model and the transcription service answer at once. A time runs from the inbox to the stored reply;
a stall is how long the event loop was held up. CPU and peak memory are those of Mynah's main process.
"""

import asyncio
import json
import statistics
import sys
import tempfile
from contextlib import asynccontextmanager, closing
from pathlib import Path

import docx
import openpyxl
import psutil
from PIL import Image

from benchmarks.commands import STALL_WATCH
from benchmarks.skills import prose, write_skills
from bot.features.compaction.summary import SECTIONS
from memory import transcripts
from memory.store import Store
from memory.transcripts import Entry
from tests.harness import House
from tests.sample_files import pdf, saved
from tests.servers.model import ROUTES, ModelServer, Reply
from tests.servers.telegram import TelegramServer
from tests.support import until

REPEATS = 3
SUMMARY = "\n".join(f"## {name}\n{prose(40)}" for name in SECTIONS)


@asynccontextmanager
async def serving(prepare=lambda house: None, **model_options):
    with tempfile.TemporaryDirectory() as folder:
        async with ModelServer(**model_options) as model, TelegramServer(paced=False) as telegram:
            with closing(await House(Path(folder, "home"), model, telegram).admit()) as house:
                (house.home / "plugins").mkdir()
                (house.home / "plugins/stalls.py").write_text(STALL_WATCH)
                house.config["memory"]["capture"] = False
                prepare(house)
                await house.start()
                try:
                    await until((house.home / "stalls").exists)
                    await house.ask("ann", "Hello")
                    yield house
                finally:
                    await house.kill()


async def report(house, label, text, *, file=None, replies=(), repeats=REPEATS, kind="message"):
    """Prints the median time of the turns of that kind which the message gives rise to."""
    process, stalls, times = psutil.Process(house.process.pid), house.home / "stalls", []
    stalls.write_text("")
    cpu = sum(process.cpu_times()[:2])
    for _ in range(repeats):
        ((last,),) = house.query("select max(id) from inbox")
        house.model.script(*replies)
        await house.ask("ann", text, file=file)
        ended = "select state, finished - received from inbox where id > :last and kind = :kind and finished"
        ((state, seconds),) = await until(lambda: house.query(ended, last=last, kind=kind))  # noqa: B023
        assert state == "done" and "could not" not in "".join(await house.texts("ann"))
        times.append(seconds)
    cpu = (sum(process.cpu_times()[:2]) - cpu) / repeats
    stall = max(map(float, stalls.read_text().split()), default=0)
    peak = int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000
    figures = (1000 * statistics.median(times), 1000 * cpu, 1000 * stall, peak)
    print(f"{label:48}" + "".join(f"{figure:10.0f}" for figure in figures), flush=True)


async def add_history(house, messages):
    """As if the chat had gone on, with 40 words in each message."""
    ((scope, session),) = house.query("select scope, id from sessions order by id desc limit 1")
    roles = ["user", "assistant"] * (messages // 2)
    with Store.open(house.home / "mynah.db") as store:
        await store.write(transcripts.append, scope, session, [Entry(role=r, text=prose(40)) for r in roles])


async def protocols():
    for protocol in ROUTES:
        async with serving(protocol=protocol) as house:
            await report(house, f"{protocol}: a short reply", "Hello", repeats=9)
            call = Reply(calls=[("todo", {})], reasoning=prose(2000))
            await report(house, f"{protocol}: 2,000 words of thought, and a call", "Hello", replies=[call])
            await report(house, f"{protocol}: a reply of 500 words", "Hello", replies=[prose(500)])
            await add_history(house, 600)
            await report(house, f"{protocol}: after 600 messages", "Hello")


def files():
    photo = Image.effect_noise((500, 375), 60).convert("RGB").resize((4000, 3000))
    yield "photo, 12 megapixels", "a.jpg", saved(photo.save, "JPEG")
    for words in (200, 200_000):
        paragraphs = [prose(100) for _ in range(words // 100)]
        document, book = docx.Document(), openpyxl.Workbook()
        for paragraph in paragraphs:
            document.add_paragraph(paragraph)
            book.active.append(paragraph.split())
        yield f"text, {words:,} words", "a.txt", "\n".join(paragraphs).encode()
        yield f"DOCX, {words:,} words", "a.docx", saved(document.save)
        yield f"XLSX, {words:,} cells", "a.xlsx", saved(book.save)
        yield f"PDF, {words:,} words", "a.pdf", saved(pdf(*paragraphs).write)
    yield "scanned PDF, 20 pages", "a.pdf", saved(pdf(*[None] * 20).write)
    yield "voice note, 100 kB", "a.ogg", bytes(100_000)
    yield "voice note, 19 MB", "a.ogg", bytes(19_000_000)
    yield "text, 19 MB", "a.txt", (prose(1000).encode() * 4000)[:19_000_000]
    yield "PNG, 80 megapixels", "a.png", saved(Image.new("RGBA", (10_000, 8000), "teal").save, "PNG")


async def media():
    def prepare(house):
        house.model.pages["/v1/audio/transcriptions"] = {"text": prose(50), "usage": {"seconds": 20}}
        house.config["media"] = {"transcription_url": house.model.url}

    async with serving(prepare) as house:
        for label, name, content in files():
            await house.ask("ann", "/new")
            await report(house, label, "What is this?", file=(name, content))


async def compaction():
    async with serving() as house:
        house.model.respond = lambda body: "Fine." if "tools" in body else SUMMARY
        for label, messages, text, kind in (
            ("/compact", 20, "/compact", "command"),
            ("/context", 800, "/context", "command"),
            ("/compact", 800, "/compact", "command"),
            ("in the background", 1100, "Hello", "compaction"),
            ("forced, with its turn", 2000, "Hello", "message"),
            ("forced, with its turn", 20_000, "Hello", "message"),
        ):
            await house.ask("ann", "/new")
            await house.ask("ann", "Hello")
            await add_history(house, messages)
            await report(house, f"{label}, {messages:,} messages", text, repeats=1, kind=kind)


async def skills():
    async with serving(lambda house: write_skills(house.home, 1000)) as house:
        await report(house, "1,000 skills: a turn", prose(15))
        await report(house, "1,000 skills: /skills", "/skills", kind="command")
        await report(house, "1,000 skills: /NAME", "/s7 please", kind="command")
        view = Reply(calls=[("skill_view", {"name": "s7"})])
        await report(house, "1,000 skills: skill_view", "Hello", replies=[view])
        task = Reply(calls=[("todo", {"add": [str(step)]}) for step in range(5)])
        draft = {"name": "rota", "description": "Plan the rota", "body": prose(600)}
        replies = [task, "Done.", *map(json.dumps, ({"reusable": True}, draft, {"score": 8}))]
        await report(
            house, "1,000 skills: learning", "Hello", replies=replies, repeats=1, kind="skill-review"
        )


async def main():
    print(f"{'':48}{'ms':>10}{'CPU ms':>10}{'stall ms':>10}{'peak MB':>10}")
    for part in (protocols, media, compaction, skills):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            await part()


if __name__ == "__main__":
    asyncio.run(main())
