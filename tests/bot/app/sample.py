"""Gives a member something on each page. A feature with rows of its own adds a function to `FILLERS`."""

from tests.servers.model import Reply

SECRET = "key-8d1c0f5e"


async def chat(member, words):
    member.house.model.script(Reply(f"About {words}"))
    await member.ask(words, {"file": ("notes.txt", words.encode(), "text/plain")})


async def lists(member, words):
    await member.submit("/lists", name=f"list {words}"[:80])
    await member.submit(f"/lists/{member.last('lists')}/add", text=words)


async def reminders(member, words):
    await member.submit("/reminders", text=words, when="in 3 days")


async def memory(member, words):
    await member.submit("/memory", text=words)


async def connections(member, words):
    await member.submit(
        "/connections", kind="key", account=f"{words.split()[0].upper()} example.org", secret=SECRET
    )


async def canvas(member, words):
    member.house.model.script(Reply(calls=[("show_canvas", {"title": words[:60], "html": words})]))
    await member.ask("Show it on a canvas")
    assert member.last("canvases")


async def export(member, words):
    (await member.http.post("/data/export")).raise_for_status()


FILLERS = [chat, lists, reminders, memory, connections, canvas, export]


async def fill(member, words):
    for filler in FILLERS:
        await filler(member, words)
