import json
import re
import subprocess
import zipfile
from datetime import datetime, timedelta
from io import BytesIO
from zoneinfo import ZoneInfo

from tests.servers.model import Reply, last_text
from tests.support import until

BERLIN = ZoneInfo("Europe/Berlin")


def day(ahead):
    return datetime.now(BERLIN).date() + timedelta(ahead)


def event(title, ahead=1, start="1000", end="1100", more=""):
    times = (
        f"{name};TZID=Europe/Berlin:{day(ahead):%Y%m%d}T{at}00"
        for name, at in (("DTSTART", start), ("DTEND", end))
    )
    return "|".join(filter(None, [f"SUMMARY:{title}", *times, more]))


async def call(house, who, tool, said="Please", room=None, **arguments):
    """The model makes this call, and answers with its result. Returns what the chat is shown."""
    house.model.respond = lambda body: Reply(f"Result: {last_text(body)}")
    house.model.script(Reply(calls=[(tool, arguments)]))
    return await house.ask(who, said, room=room)


async def press(house, who, label, room=None):
    chat = room or await house.platform.direct_chat(who)
    before = await house.platform.shown(chat)
    asking = next(one for one in reversed(before) if label in one.buttons)
    await house.platform.press(who, chat, asking.id, label)

    async def answer():
        return house.is_quiet() and (await house.platform.shown(chat))[len(before) :]

    return "\n".join(one.text for one in await until(answer))


async def run_job(house, who, number=1):
    """Returns what the run sent."""
    runs = "select count(*) from job_runs where outcome is not null"
    before, shown = house.query(runs), len(await house.texts(who))
    await house.ask(who, f"/jobs run {number}")
    await until(lambda: house.query(runs) != before and house.is_quiet())
    return "\n".join(text for text in (await house.texts(who))[shown:] if "queued" not in text)


def link_in(text):
    return re.search(r"http://127\S+", text)[0]


async def exported(house, who):
    await house.ask(who, "/export")
    shown = await house.platform.shown(await house.platform.direct_chat(who))
    with zipfile.ZipFile(
        BytesIO(next(one.files for one in reversed(shown) if one.files)["mynah-export.zip"])
    ) as files:
        return "".join(files.read(name).decode(errors="replace") for name in files.namelist())


def tools_offered(house):
    return {tool["function"]["name"] for tool in house.model.requests[-1]["tools"]}


def places_with(house, *secrets):
    """The files of the home, and the model's requests, in which any of them stands."""
    # In another process, as closing a descriptor of the database here would drop SQLite's locks.
    search = ["grep", "-rlaF", *(f"--regexp={secret}" for secret in secrets), house.home]
    files = subprocess.run(search, capture_output=True, text=True).stdout.split()
    return files + ["requests"] * any(secret in json.dumps(house.model.requests) for secret in secrets)
