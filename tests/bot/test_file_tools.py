import asyncio
import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.tools.base import ToolError
from bot.features.shell import files
from tests.memory.test_text_files import SAVED, saved


@pytest.fixture
def call(tmp_path):
    context = SimpleNamespace(workspace=tmp_path)
    return lambda name, *arguments, **named: getattr(files, name).function(context, *arguments, **named)


@pytest.mark.slow
def test_pages_add_up_to_the_file(call):
    @given(st.lists(st.sampled_from([0, 3, 9_999, 10_000, 10_001, 66_000]), min_size=1, max_size=5))
    def check(lengths):
        text = "\n".join(("é1😀" * length)[:length] for length in lengths) + "."
        asyncio.run(call("write_file", "a", text))
        read, place = "", {}
        while True:
            page = asyncio.run(call("read_file", "a", **place))
            assert len(page) < files.PAGE_CHARS + 100
            page, more, note = page.partition("[More:")
            place = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", note)}
            read += page[:-1] if "column" in place else page
            if not more:
                break
        assert read == text

    check()


async def test_what_cannot_be_read_says_why(call, tmp_path):
    (tmp_path / "picture").write_bytes(b"\x89PNG\0")
    (tmp_path / "short").write_text("a\nb")
    for arguments, reason in [(["picture"], "binary"), (["short", 9], "ends at line 2"), (["no"], "No such")]:
        with pytest.raises(ToolError, match=reason):
            await call("read_file", *arguments)


@pytest.mark.parametrize(("encoding", "line"), SAVED)
async def test_a_file_from_windows_is_read_searched_and_patched_in_its_encoding(
    call, tmp_path, encoding, line
):
    (tmp_path / "list").write_bytes(saved(f"milk\neggs\n{line}\n", encoding))
    assert await call("read_file", "list") == f"milk\neggs\n{line}\n"
    assert await call("search_files", f"^(milk|{line})$") == f"list:1: milk\nlist:3: {line}"
    await call("patch", "list", "milk\neggs", "tea\njam")
    await call("patch", "list", line, f"{line}\n{line}!")
    assert (tmp_path / "list").read_bytes() == saved(f"tea\njam\n{line}\n{line}!\n", encoding)


async def test_a_patch_that_the_encoding_cannot_hold_changes_nothing(call, tmp_path):
    (tmp_path / "list").write_bytes(before := "Müller kauft Käse".encode("cp1252"))
    with pytest.raises(ToolError, match="has no '奶'"):
        await call("patch", "list", "Käse", "奶酪")
    assert (tmp_path / "list").read_bytes() == before


async def test_a_patch_that_is_not_exact_changes_nothing(call, tmp_path):
    await call("write_file", "a.py", "x = 1\n\treturn  total\nx = 1\n")
    for old, reason in [("x = 1", "2 times"), ("  return total", "nearest is line 2"), ("", "empty")]:
        with pytest.raises(ToolError, match=reason):
            await call("patch", "a.py", old, "y")
    assert await call("patch", "a.py", "x = 1", "y", all=True) == "Replaced 2 in a.py."
    assert (tmp_path / "a.py").read_text() == "y\n\treturn  total\ny\n"


async def test_search_lists_filters_and_limits(call):
    for path in ("top.md", "notes/Café.md", "notes/b.txt", ".git/c.md"):
        await call("write_file", path, "one\n\nÉté été\n" + "many\n" * 60)
    assert await call("search_files") == "top.md\nnotes/Café.md\nnotes/b.txt"
    assert await call("search_files", glob="**/*.md") == "top.md\nnotes/Café.md"
    assert await call("search_files", "^été", "notes", "*.txt") == "notes/b.txt:3: Été été"
    assert await call("search_files", "^$", "top.md") == "top.md:2: "
    assert await call("search_files", "One") == "Nothing found."
    assert (await call("search_files", "many")).splitlines()[100:] == ["[There are more. Narrow the search.]"]


async def test_no_pattern_can_hang_a_search(call):
    await call("write_file", "a", "a" * 100_000 + "!")
    assert await call("search_files", "^(a+)+$") == "Nothing found."
    assert (await call("search_files", "!")).endswith("aaa!")
    for pattern in ("f(", "(a{1000}){1000}"):
        with pytest.raises(ToolError, match="Bad pattern"):
            await call("search_files", pattern)
