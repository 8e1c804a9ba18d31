import pytest

from agent.shares import space
from agent.shares.space import UNCOUNTED, DiskUsage, NoRoom, Space
from bot.features.backups import service as backups


@pytest.fixture
def fill_disk(monkeypatch):
    full = Space(DiskUsage(10**12, UNCOUNTED), DiskUsage(10**6, UNCOUNTED))
    return lambda: monkeypatch.setattr(space, "space_at", lambda path: full)


async def test_an_attachment_past_the_quota_is_refused_and_the_check_names_the_largest(house):
    house.config |= {"disk": {"quota_mb": 1}, "heartbeat": {"min_free_mb": 10**12}}
    file = ("notes.txt", b"word " * 70_000)
    async with house.app():
        said = [await house.ask("ben", "Read this", file=file) for _ in range(3)]
        assert "no room" not in said[0] and "no room" in said[2]
        assert "no room" not in await house.ask("cat", "Read this", file=("a.txt", b"short"))
        assert "Here is all" in await house.ask("ben", "/export")
    assert "largest workspace is ben's" in (await house.cli("status")).stdout.lower()


@pytest.mark.sqlite_only
async def test_exports_and_backups_keep_the_reserve_and_leave_nothing(house, fill_disk):
    async with house.app():
        fill_disk()
        assert "kept for the database" in await house.ask("ben", "/export")
    with pytest.raises(NoRoom):
        backups.create(house.home, house.home / "backups/new.zip", print)
    assert not list(house.home.rglob("*.zip"))
