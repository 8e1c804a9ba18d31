"""Quotas and the reserve. A small disk is imitated, so that none of this needs root."""

import asyncio
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent.sandbox import Sandbox, SandboxConfig
from agent.sandbox.disk_guard import DiskGuard
from agent.sandbox.running import RunningCommand
from agent.shares import reclaim, space, tree
from agent.shares.config import DiskConfig
from agent.shares.disk import Disk
from agent.shares.space import MB
from agent.workspace import WorkspaceError, write_bytes
from tests.agent.sandbox import backends
from tests.support import until


@pytest.fixture(params=["bubblewrap", "sandlock"])
def run(request, tmp_path):
    with getattr(backends, request.param)(tmp_path):
        disk = Disk(tmp_path, DiskConfig(quota_mb=8, quota_files=200))
        sandbox = Sandbox(SandboxConfig(backend=request.param), disk.home)
        yield lambda command, scope=7: sandbox.run(command, tmp_path / f"workspaces/{scope}", timeout=30)


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """100 MB, of which 20 are the reserve."""

    def statvfs(path):
        free = 100 * MB - tree.measure([tmp_path]).bytes
        return SimpleNamespace(f_frsize=1, f_blocks=100 * MB, f_bavail=free, f_files=0, f_favail=0)

    monkeypatch.setattr(space.os, "statvfs", statvfs)
    return Disk(tmp_path, DiskConfig())


@pytest.mark.parametrize(
    "hog",
    [
        "for n in 1 2 3; do head -c 5M /dev/zero > f$n; done",
        "for n in 1 2 3; do truncate -s 5M f$n; done",
        "seq 400 | xargs touch",
        "mkdir a; cd a; truncate -s 5M 1 2 3; chmod 0 .",
        "exec 3>a 4>b; rm a b; head -c 5M /dev/zero >&3; head -c 5M /dev/zero >&4",
    ],
    ids=["written", "sparse", "many", "locked", "deleted"],
)
async def test_a_command_past_the_quota_is_ended_and_its_owner_can_tidy_up(run, hog):
    outcome = await run(f"{hog}; sleep 60")
    assert outcome.exit_code == 137 and "its share of the disk is 8 MB in 200 files" in outcome.output
    assert (await run("chmod -R u+rwx .; rm -rf ./*")).exit_code == 0
    assert (await run("echo hi > f; cat f")).output == "hi\n"


async def test_fallocate_works_within_the_quota_only(run, tmp_path):
    assert (await run("fallocate -l 2M small && wc -c < small")).output == f"{2 * MB}\n"
    await run("fallocate -l 50M large; touch hidden; /usr/bin/fallocate -n -l 50M hidden")
    assert tree.measure([tmp_path / "workspaces"]).bytes < 11 * MB


async def test_only_the_command_that_writes_is_ended(run, tmp_path):
    waiting = "touch up; until [ -e go ]; do sleep 0.05; done; echo finished"
    quiet = [asyncio.create_task(run(waiting, scope)) for scope in (7, 8)]
    await until(lambda: len(list(tmp_path.glob("workspaces/*/up"))) == 2)
    assert (await run("for n in 1 2 3; do head -c 5M /dev/zero > f$n; done; sleep 60")).exit_code == 137
    for marker in tmp_path.glob("workspaces/*/up"):
        marker.rename(marker.with_name("go"))
    assert [(await one).output for one in quiet] == ["finished\n"] * 2


def test_on_a_small_disk_each_scope_leaves_room_for_the_next_and_for_the_database(small_disk, tmp_path):
    kept = []
    for scope in range(3, 9):
        folder = tmp_path / f"workspaces/{scope}"
        with pytest.raises(WorkspaceError, match="no room"):
            for number in range(100):
                write_bytes(folder, str(number), bytes(MB))
        kept.append(len(list(folder.iterdir())))
    assert 38 <= kept[0] <= 40 and min(kept) >= 1 and sum(kept) <= 80
    write_bytes(tmp_path / "workspaces/3", "0", b"a smaller file may replace a larger one")
    assert small_disk.state().largest == 3


def test_old_copies_of_sent_files_give_way(tmp_path):
    disk = Disk(tmp_path, DiskConfig(quota_mb=2))
    (copy := disk.home / "files/7/7" / ("a" * 16)).mkdir(parents=True)
    (copy / "film").write_bytes(bytes(2 * MB))
    with pytest.raises(WorkspaceError, match="no room"):
        write_bytes(tmp_path / "workspaces/7", "note", b"hi")
    os.utime(copy, (0, 0))
    write_bytes(tmp_path / "workspaces/7", "note", b"hi")


def test_deep_folders_are_measured_and_links_are_not_followed(tmp_path):
    (deep := Path(tmp_path, *"d" * 300)).mkdir(parents=True)
    (deep / "file").write_bytes(bytes(5 * MB))
    (deep / "twin").hardlink_to(deep / "file")
    (deep / "link").symlink_to(tmp_path)
    used = tree.measure([tmp_path])
    assert used.files == 303 and 5 * MB <= used.bytes < 7 * MB


def test_reclaiming_frees_only_what_holds_nothing(tmp_path):
    (old := tmp_path / "old").write_bytes(b"words")
    (tmp_path / "old and empty").touch()
    time.sleep(0.02)
    since = time.time()
    time.sleep(0.02)
    with old.open("r+b") as file:
        os.posix_fallocate(file.fileno(), 0, 8 * MB)
    for name in ("full/new", "hollow/empty", "hollow/other", "just opened"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"x" * (name == "full/new"))
    (tmp_path / "link").symlink_to("old")
    reclaim.release_unwritten(tmp_path, since)
    assert reclaim.remove_empty(tmp_path, since, 100, [(tmp_path / "just opened").stat().st_ino], False) == 3
    left = {path.name for path in tmp_path.rglob("*")}
    assert left == {"old", "old and empty", "full", "new", "just opened", "link"}
    assert old.read_bytes() == b"words".ljust(8 * MB, b"\0") and old.stat().st_blocks * 512 < MB


async def test_a_command_that_gets_into_the_reserve_loses_no_file_that_it_made(small_disk, tmp_path):
    (folder := tmp_path / "workspaces/7").mkdir(parents=True)
    (source := folder / "thesis").write_bytes(b"years of work")
    async with DiskGuard(small_disk.share(folder), 100).watch(command := RunningCommand()):
        time.sleep(0.02)  # the guard is given no turn, as if the command were too quick for it
        (folder / "thesis.tar").write_bytes(source.read_bytes() + bytes(90 * MB))
        source.unlink()
    assert "No more can be written" in command.notes[0]
    assert (folder / "thesis.tar").read_bytes().startswith(b"years of work")


@pytest.mark.parametrize(
    ("hog", "is_ended"),
    [
        ("for n in 1 2 3; do head -c 5M /dev/zero > f$n; done", False),
        ("truncate -s 5M 1 2 3", False),
        ("seq 400 | xargs touch", False),
        ("n=0; while :; do n=$((n+1)); : > $n; done", True),
    ],
    ids=["written", "sparse", "many", "endless"],
)
async def test_a_later_command_in_the_same_room_is_not_ended_for_an_earlier_ones_writing(
    run, tmp_path, hog, is_ended
):
    folder = tmp_path / "workspaces/7"
    hogging = asyncio.create_task(run(f"mkfifo start; read line < start; {hog}"))
    await until((folder / "start").exists)
    quiet = asyncio.create_task(run("mkfifo go; read line < go; echo $line > result; cat result"))
    await until((folder / "go").exists)
    await asyncio.to_thread((folder / "start").write_text, "\n")
    assert "share of the disk" in (await hogging).output or not is_ended
    await asyncio.sleep(0.6)  # past a routine measuring
    assert not quiet.done()
    await asyncio.to_thread((folder / "go").write_text, "finished\n")
    assert (await quiet).output == "finished\n"


async def test_an_excess_that_was_there_before_a_command_does_not_end_it(run, tmp_path):
    await run("true")
    with (tmp_path / "workspaces/7/sparse").open("w") as file:
        file.truncate(50 * MB)
    await asyncio.sleep(0.05)
    assert (await run("sleep 0.8; echo finished")).output == "finished\n"


async def test_a_scope_with_far_too_many_files_can_fill_no_more_of_them(run, tmp_path):
    (folder := tmp_path / "workspaces/7").mkdir(parents=True)
    for number in range(300):
        (folder / str(number)).write_text("x")
    await run("echo more > new")
    assert not (folder / "new").read_text()
    assert (await run("rm ./*")).exit_code == 0
    assert (await run("echo more > new; cat new")).output == "more\n"
