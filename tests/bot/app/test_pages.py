"""What is done on a page is what the commands see, and the other way round."""

import io
import re
import zipfile

from tests.bot.app import sample
from tests.bot.app.members import signed_in
from tests.bot.connections.support import places_with
from tests.bot.web.conftest import serving
from tests.servers.radicale import Radicale
from tests.support import ROOT


async def test_lists_of_ones_own_the_households_and_a_rooms(house):
    room = await house.room("ben", "cat")
    async with serving(house), signed_in(house, "ben") as ben, signed_in(house, "cat") as cat:
        await house.ask("ben", "/list shopping add flour", room=room)
        rooms = ben.last("lists")
        await ben.submit("/lists", name="shopping")
        own = ben.last("lists")
        await ben.submit("/lists", name="shopping", owner=1)
        households = ben.last("lists")
        for number, text in ((rooms, "yeast"), (own, "ring, roses"), (households, "soap")):
            await ben.submit(f"/lists/{number}/add", text=text)
        assert house.query("select text, list from todos where text != 'flour' order by id") == [
            ("yeast", rooms),
            ("ring", own),
            ("roses", own),
            ("soap", households),
        ]
        assert set(re.findall("flour|yeast|roses|soap", await cat.page("/lists"))) == {
            "flour",
            "yeast",
            "soap",
        }

        soap = ben.last("todos")
        await cat.submit(f"/lists/{households}/tick/{soap}")
        assert "soap" not in await house.ask("ben", "/list")
        await ben.submit(f"/lists/{households}/put-back/{soap}")
        assert "soap" in await house.ask("cat", "/list")

        # A page that is out of date must not send private words to a list of the same name.
        await ben.submit(f"/lists/{own}/delete")
        assert "no such list" in await ben.refusal(f"/lists/{own}/add", text="necklace")
        await house.platform.leave("cat", room)
        assert "yeast" not in await cat.page("/lists")
        assert "no such list" in await cat.refusal(f"/lists/{rooms}/add", text="salt")


async def test_reminders_are_set_moved_paused_and_declined(house):
    async with serving(house), signed_in(house, "ben") as ben, signed_in(house, "cat") as cat:
        assert "time zone" in await ben.refusal("/reminders", text="Bins", when="Mondays at 19:00")
        await ben.submit("/settings", language="en", timezone="berlin")
        assert "gibberish" in await ben.refusal("/reminders", text="Bins", when="Mondays at 19:00 gibberish")
        await ben.submit("/reminders", text="Bins", when="Mondays at 19:00")
        path = f"/reminders/{ben.last('jobs')}"
        await ben.submit(path, text="Bins out", when="at 20:30")
        listed = await house.ask("ben", "/jobs")
        assert all(part in listed for part in ("Bins out", "Monday", "20:30"))
        assert "paused" in await ben.submit(f"{path}/pause")
        assert "paused" not in await ben.submit(f"{path}/resume")
        await ben.submit(f"{path}/delete")
        assert "No reminders yet" in await ben.page("/reminders")

        await cat.submit("/settings", language="en", timezone="Tokyo")
        await house.ask("ben", "/remind @Cat in 3 days feed the fish")
        for shown in (await cat.page("/reminders"), await house.ask("cat", "/jobs")):
            assert "from Ben" in shown and " JST" in shown
        path = f"/reminders/{ben.last('jobs')}"
        assert "no job" in await cat.refusal(path, text="Something else")
        assert "I have told Ben" in await cat.submit(f"{path}/decline")


async def test_memory_is_searched_corrected_and_forgotten(house):
    async with serving(house), signed_in(house, "ben") as ben, signed_in(house, "cat") as cat:
        await ben.submit("/memory", text="My locker code is 4711")
        old = ben.last("facts")
        await ben.submit(f"/memory/{old}", text="My locker code is 8263")
        assert "has changed" in await ben.refusal(f"/memory/{old}", text="From another tab")
        assert "8263 (from a command" in await house.ask("ben", "/memory locker")
        fact = ben.last("facts")
        await house.ask("ben", "/share The bins go out on Monday")
        assert "8263" not in await ben.page("/memory?q=bins")
        assert "The bins go out" in await cat.page("/memory")
        assert "only an admin or they" in await cat.refusal(f"/memory/{ben.last('facts')}", text="Never")

        await house.ask("ben", "/list add try the locker code 8263")
        location = (await ben.http.post(f"/memory/{fact}/forget")).json()["location"].removeprefix("/app")
        assert "8263" in await ben.page(location)
        assert (await cat.http.get(location)).status_code == 400
        await ben.submit(f"{location}/remove")
        assert not house.query(
            "select 1 from facts where text like '%8263%' union select 1 from todos where text like '%8263%'"
        )


async def test_a_calendar_is_connected_with_a_secret_that_no_chat_sees(house):
    house.config["web"] = {"allow_hosts": ["127.0.0.1"]}
    with Radicale() as radicale:
        account = radicale.account("ben")
        account.add("SUMMARY:Dentist|LOCATION:High Street|DTSTART:20300305T100000Z|DTEND:20300305T110000Z")
        async with serving(house), signed_in(house, "ben") as ben:
            assert "No calendar yet" in await ben.page("/calendar")
            no_user = {"kind": "calendar", "account": account.url, "secret": account.password}
            assert "Write it like this" in await ben.refusal("/connections", **no_user)
            await house.ask("ben", f"/connect calendar {account.url} {account.user}")
            assert 'type="password"' in await ben.page("/connections")
            assert "wrong-one" not in await ben.refusal("/connections/secret", secret="wrong-one")
            assert "is connected" in await ben.submit("/connections/secret", secret=account.password)
            week = await ben.page("/calendar?from=2030-03-04")
            assert all(part in week for part in ("Tue 5 Mar 2030", "Dentist", "10:00–11:00 · High Street"))
            assert not places_with(house, account.password)

            radicale.stop()
            week = await ben.page("/calendar?from=2030-03-11")
            assert "I could not read" in week and "No events" not in week
            radicale.start()
            await ben.submit(f"/connections/{ben.last('connections')}/remove")
            assert "no connections" in await house.ask("ben", "/connections")


async def test_export_and_erasure(house):
    async with serving(house), signed_in(house, "ben") as ben, signed_in(house, "ben") as other_device:
        await sample.fill(ben, "zebrafinch")
        archive = zipfile.ZipFile(io.BytesIO((await ben.http.get("/data/export")).content))
        assert all(b"zebrafinch" in archive.read(f"{name}.jsonl") for name in ("posts", "facts", "jobs"))
        assert "Everything is erased" in await ben.submit("/data/erase", account=ben.scope)
        assert (await other_device.http.get("/")).status_code == 401
        assert places_with(house, "zebrafinch") == ["requests"]


async def test_the_app_speaks_the_members_language(house):
    async with serving(house), signed_in(house, "ben") as ben:
        assert await ben.submit("/settings", language="zh", timezone="") == "已保存。"
        assert "<h1>清单</h1>" in await ben.page("/lists")
        assert "没有" in await ben.refusal("/lists/9/add", text="x")


async def test_a_plugin_adds_the_page_that_the_manual_shows(house):
    folder = house.home / "plugins/wish_page"
    (folder / "templates/wishes").mkdir(parents=True)
    manual = (ROOT / "docs/plugins.md").read_text()
    parts = {
        "__init__.py": "def install(app):\n    app.commands.add('wish', 'Note a wish', None)",
        "service.py": "def listed(db, actor):\n    return [f'A kite for {actor.person.name}']",
        "app_pages.py": re.search(r"## Pages.*?```python\n(.*?)```", manual, re.S)[1],
        "templates/wishes/app.html": '{% extends "app/base.html" %}{% block title %}{% endblock %}'
        "{% block main %}{{ wishes[0] }}{% endblock %}",
    }
    for name, text in parts.items():
        (folder / name).write_text(text)
    async with serving(house), signed_in(house, "ben") as ben:
        assert "/app/wishes" in await ben.page("/more")
        assert "A kite for Ben" in await ben.page("/wishes")
