"""Export, retention and the limits of the commands that read and write stored data."""

import os
import time
import zipfile

import pytest

from bot.errors import UserError
from bot.features.facts import cli as memory
from bot.features.personal_data import service as personal
from bot.features.retention.install import RetentionConfig
from bot.features.retention.service import expire
from bot.storage import DatabaseConfig
from memory.knowledge import agent_notes
from memory.scopes import OPERATOR, Audience
from memory.work import board


async def test_an_export_is_private_and_holds_files_of_any_name(house, tmp_path):
    (work := house.home / f"workspaces/{OPERATOR}").mkdir(parents=True)
    (work / os.fsdecode(b"caf\xe9")).write_text("Latin-1")
    async with house.app() as app:
        personal.write_export(app, [OPERATOR], target := tmp_path / "export.zip")
    assert target.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(target) as archive:
        assert archive.read(rf"workspaces/{OPERATOR}/caf\udce9") == b"Latin-1"


async def test_retention_takes_the_tasks_that_ended_long_ago_and_leaves_notes(house):
    now = time.time()
    tasks = [("done", 1), ("dropped", 1), ("blocked", 1), ("done", now)]
    async with house.app() as app:
        for state, changed in tasks:
            task = board.Task(
                scope=OPERATOR, author=OPERATOR, address="", text="x", state=state, changed=changed
            )
            await app.store.write(board.add, task)
        await app.store.write(agent_notes.add, OPERATOR, OPERATOR, "keeper", "Lasting")
        await expire(app, now - 1)
        assert await app.store.read(agent_notes.of, Audience(OPERATOR))
    assert house.query("select state, changed from board_tasks order by id") == tasks[2:]


async def test_an_erasure_is_confirmed_within_ten_minutes(house, monkeypatch):
    erased = []

    async def erase(app, actor, person, sparing):
        erased.append(person.id)
        return []

    monkeypatch.setattr(personal, "erase", erase)
    async with house.app():
        await house.ask("ben", "/erase")
        [(me, asked)] = house.query("select author, received from inbox")
        assert "expired" in await house.ask("ben", f"/erase confirm {me} {int(asked) - 600}") and not erased
        assert "is erased" in await house.ask("ben", f"/erase confirm {me} {int(asked) - 480}")
    assert erased == [me]


def test_a_file_of_facts_may_have_5_mb(tmp_path):
    (file := tmp_path / "USER.md").write_text("Keeps bees\n§\n".ljust(4_999_999))
    assert file.stat().st_size == 5_000_000 and list(memory._entries(file)) == ["Keeps bees"]
    file.write_text(file.read_text() + " ")
    with pytest.raises(UserError, match="larger than 5 MB"):
        list(memory._entries(file))


async def test_a_search_may_ask_for_1000_hits(house):
    assert (await house.cli("search", "--limit", 1000, "tulip")).stdout == "Nothing was found.\n"
    assert "1<=x<=1000" in (await house.cli("search", "--limit", 1001, "tulip")).stderr


@pytest.mark.parametrize(
    ("section", "key", "least", "most"),
    [(RetentionConfig, "days", 0, 36_500), (DatabaseConfig, "takeover_seconds", 2, 30)],
)
def test_a_setting_keeps_to_its_range(section, key, least, most):
    for allowed, refused in (least, least - 1), (most, most + 1):
        section(**{key: allowed})
        with pytest.raises(ValueError, match=key):
            section(**{key: refused})


async def test_retention_leaves_the_files_of_a_browser_and_of_an_external_memory(house):
    kept = ["files/3/browser/Default/Cookies", "files/3/3/mynah-1a2b/index"]
    for name in [*kept, "files/3/3/photo.jpg"]:
        (path := house.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    async with house.app() as app:
        await expire(app, time.time() + 60)
    left = [path for path in (house.home / "files").rglob("*") if path.is_file()]
    assert sorted(left) == sorted(house.home / name for name in kept)
