import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.workspace import WorkspaceError, read_bytes, safe_name, walk, write_bytes
from tests.support import until


def furnish(home):
    workspace = home / "workspaces/7"
    (workspace / "a/b").mkdir(parents=True)
    (home / "workspaces/8").mkdir()
    for secret in (home / "secret", home / "workspaces/8/secret"):
        secret.write_text("secret")
    (workspace / "a/note").write_text("mine")
    links = {
        "up": "..",
        "home": home,
        "out": "../../secret",
        "loop": "loop",
        "in": "a/b",
        "a/top": "/workspace",
    }
    for name, target in links.items():
        (workspace / name).symlink_to(target)
    os.mkfifo(workspace / "pipe")
    return workspace


@pytest.fixture
def workspace(tmp_path):
    return furnish(tmp_path)


@pytest.mark.parametrize(
    "path",
    ["a/note", "./a//note", "/workspace/a/note", "~/a/note", "in/../note", "a/top/a/note", "{}/a/note"],
)
def test_a_file_is_found_by_any_path_that_stays_inside(workspace, path):
    assert read_bytes(workspace, path.format(workspace), 4) == b"mine"


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        *(
            (path, "outside")
            for path in ("../8/secret", "out", "up/8/secret", "home/secret", "/workspace/../8/a")
        ),
        ("{}/../../secret", "outside"),
        ("{}0/a", "outside"),
        ("loop", "symbolic links"),
        ("pipe", "not a regular file"),
        ("a", "is a folder"),
        ("", "is a folder"),
        ("a/note/c", "Not a directory"),
        ("a\0", "not a valid path"),
        ("n" * 300, "too long"),
    ],
)
def test_other_paths_are_refused_with_the_reason(workspace, path, reason):
    with pytest.raises(WorkspaceError, match=reason):
        read_bytes(workspace, path.format(workspace), 100)
    with pytest.raises(WorkspaceError, match=reason):
        write_bytes(workspace, path.format(workspace), b"new")


def test_a_file_over_the_limit_is_refused(workspace):
    with pytest.raises(WorkspaceError, match="limit of 3 bytes"):
        read_bytes(workspace, "a/note", 3)


def test_writing_makes_folders_keeps_the_mode_and_leaves_no_draft(workspace):
    (workspace / "a/note").chmod(0o750)
    write_bytes(workspace, "a/note", b"new")
    write_bytes(workspace, "in/c/d", b"deep")
    assert (workspace / "a/note").stat().st_mode & 0o777 == 0o750
    assert list(walk(workspace, ".")) == ["a/note", "a/b/c/d"]


def test_no_path_reads_or_writes_outside(tmp_path):
    workspace = furnish(tmp_path)
    names = ["..", ".", "", "a", "b", "up", "home", "out", "in", "top", "8", "secret", "workspace", "~"]

    @given(st.lists(st.sampled_from(names), max_size=6).map("/".join))
    def check(path):
        with suppress(WorkspaceError):
            assert read_bytes(workspace, path, 100) != b"secret"
        with suppress(WorkspaceError):
            write_bytes(workspace, path, b"new")

    check()
    outside = [path for path in tmp_path.rglob("*") if not path.is_relative_to(workspace)]
    assert sorted(path.name for path in outside) == ["8", "secret", "secret", "workspaces"]
    assert {path.read_text() for path in outside if path.is_file()} == {"secret"}


async def test_a_folder_swapped_for_a_link_never_leads_outside(workspace):
    (workspace / "real").mkdir()
    (workspace / "real/secret").write_text("mine")
    swap = """
import os
while True:
    for name in ("real", "home"):
        os.rename(name, "door")
        os.sched_yield()
        os.rename("door", name)
"""
    seen = set()

    def attempt():
        for _ in range(500):
            try:
                seen.add(read_bytes(workspace, "door/secret", 100))
            except WorkspaceError as error:
                seen.add("outside" in str(error))

    with subprocess.Popen([sys.executable, "-c", swap], cwd=workspace) as swapper:
        try:
            await until(lambda: attempt() or seen >= {b"mine", True})
        finally:
            swapper.kill()
    assert b"secret" not in seen


def test_the_database_keeps_its_locks_when_a_tool_is_pointed_at_it(store, tmp_path):
    workspace = furnish(tmp_path)
    database = tmp_path / "mynah.db"
    (workspace / "soft").symlink_to(database)
    os.link(database, workspace / "hard")

    def locks():
        """Not from /proc/locks, which repeats or skips lines while other processes lock files."""
        own = [file.fd for file in psutil.Process().open_files() if file.path == str(database)]
        lines = [line for fd in own for line in Path(f"/proc/self/fdinfo/{fd}").read_text().splitlines()]
        return [line for line in lines if line.startswith("lock:")]

    before = locks()
    for path in ("soft", "hard", str(database), "../../mynah.db"):
        with pytest.raises(WorkspaceError, match="outside"):
            read_bytes(workspace, path, 10**9)
    write_bytes(workspace, "hard", b"junk")
    assert before and locks() == before
    assert database.stat().st_size > len(b"junk")


@pytest.mark.parametrize(
    ("given_name", "kept"),
    [
        ("Mu\u0308ller.pdf", "Müller.pdf"),  # as a Mac writes it
        ("हिन्दी, ที่นี่.txt", "हिन्दी_ ที่นี่.txt"),
        ("../a\u202egnp\0\ud800.exe", "_a_gnp_.exe"),
        ("a\U000e0141\ufe0f😀😀.txt", "a_.txt"),
        (" .. ", "file"),
        ("𠀀" * 300 + ".txt", "𠀀" * 56 + ".txt"),
    ],
    ids=range(6),
)
def test_a_name_from_outside_is_made_safe_and_stays_readable(given_name, kept):
    assert safe_name(given_name) == kept
