"""`read_file`, `write_file`, `patch` and `search_files`, all kept to the scope's workspace."""

import asyncio
import difflib
import os
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import Any

from agent.context import TurnContext
from agent.tool_calls import storable
from agent.tools.base import Arguments, ToolError, tool
from agent.workspace import UNSEARCHED, WorkspaceError, open_file, read_bytes, relative, walk, write_bytes
from memory import text_files

PAGE_CHARS = 10_000
MAX_READ_BYTES = 500_000_000
MAX_WHOLE_BYTES = 20_000_000  # of a file that is patched or searched
MAX_HITS = 100
HIT_CHARS = 200
SEARCH_SECONDS = 20


def _path(arguments: Arguments) -> list[str]:
    return [arguments["path"].removeprefix("~/")]


@tool("read")
async def read_file(context: TurnContext, path: str, line: int = 1, column: int = 0) -> str:
    """Read a page of a workspace text file."""
    return await asyncio.to_thread(_page, context.workspace, path, max(line, 1), max(column, 0))


@tool("write", paths=_path)
async def write_file(context: TurnContext, path: str, content: str) -> str:
    """Create or overwrite a workspace file."""
    data = content.encode()
    await asyncio.to_thread(write_bytes, context.workspace, path, data)
    return f"Wrote {len(data):,} bytes to {path}."


@tool("write", rare=True, paths=_path)
async def patch(context: TurnContext, path: str, old: str, new: str, all: bool = False) -> str:
    """Replace exact text in a file; it must occur once, unless all."""
    return await asyncio.to_thread(_patch, context.workspace, path, old, new, all)


@tool("read", rare=True)
async def search_files(context: TurnContext, pattern: str = "", path: str = ".", glob: str = "") -> str:
    """Find lines by regex in workspace files; with no pattern, list files."""
    return await asyncio.to_thread(_search, context.workspace, pattern, path, glob)


def _page(workspace: Path, path: str, line: int, column: int) -> str:
    with open_file(workspace, path) as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_READ_BYTES:
            raise ToolError(f"{path} is larger than {MAX_READ_BYTES:,} bytes. Use the terminal on it.")
        try:
            text = text_files.as_text(file, "replace")
        except UnicodeError:
            raise ToolError(f"{path} ({size:,} bytes) is binary. Convert it in the terminal.") from None
        # In pieces, since one line can be the whole file.
        at_line, at_column, piece = 1, 0, ""
        while at_line < line and (piece := text.read(1 << 16)):
            if (breaks := piece.count("\n")) >= line - at_line:
                piece, at_line = piece.split("\n", line - at_line)[-1], line
            else:
                piece, at_line = "", at_line + breaks
        while at_column + len(piece) < column and (more := text.read(1 << 16)):
            at_column, piece = at_column + len(piece), more
        page = (piece + text.read(PAGE_CHARS + 1))[column - at_column :]
    if not page and (line > 1 or column):
        raise ToolError(f"That is past the end of {path}, which ends at line {at_line}.")
    if len(page) <= PAGE_CHARS:
        return page or "(empty file)"
    if whole_lines := page[: page.rfind("\n", 0, PAGE_CHARS) + 1]:
        following = line + whole_lines.count("\n")
        return f"{whole_lines}[More: read on with line={following}]"
    return f"{page[:PAGE_CHARS]}\n[More: read on with line={line}, column={column + PAGE_CHARS}]"


def _patch(workspace: Path, path: str, old: str, new: str, everywhere: bool) -> str:
    """The file keeps its encoding, its line breaks, and any stray bytes."""
    if not old:
        raise ToolError("old is empty. Give the text to replace, or use write_file.")
    if not (readings := text_files.readings(read_bytes(workspace, path, MAX_WHOLE_BYTES))):
        raise ToolError(f"{path} is binary. Change it in the terminal.")
    encoding, text = next(iter(readings.items()))
    # read_file shows every line break as \n.
    as_windows = [part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new)]
    if "\r\n" in text and as_windows[0] in text:
        old, new = as_windows
    count = text.count(old)
    if not count:
        raise ToolError(f"old is not in {path}; it must match exactly, spaces included.{_nearest(text, old)}")
    if count > 1 and not everywhere:
        raise ToolError(f"old occurs {count} times in {path}. Add surrounding text, or set all.")
    try:
        growth = count * (len(new.encode(encoding)) - len(old.encode(encoding)))
    except UnicodeEncodeError as error:
        raise ToolError(
            f"{path} is saved as {encoding}, which has no {error.object[error.start]!r}. "
            "Leave that out, or write the whole file as UTF-8 with write_file."
        ) from None
    if len(text.encode(encoding, "surrogateescape")) + growth > MAX_WHOLE_BYTES:
        raise ToolError(f"That would make {path} larger than {MAX_WHOLE_BYTES:,} bytes.")
    write_bytes(workspace, path, text.replace(old, new).encode(encoding, "surrogateescape"))
    return f"Replaced {count} in {path}."


def _nearest(text: str, old: str) -> str:
    lines = [line[:HIT_CHARS] for line in storable(text[:100_000]).split("\n")]
    close = difflib.get_close_matches(old.strip().split("\n")[0][:HIT_CHARS], lines, 1)
    return f" The nearest is line {lines.index(close[0]) + 1}: {close[0]}" if close else ""


def _search(workspace: Path, pattern: str, path: str, glob: str) -> str:
    expression = _compile(pattern) if pattern else None
    deadline = time.monotonic() + SEARCH_SECONDS
    top = f"{relative(workspace, path)}/"
    notes = []

    def hits() -> Iterator[str]:
        for file in walk(workspace, path, UNSEARCHED):
            if time.monotonic() > deadline:
                notes.append(f"[Stopped after {SEARCH_SECONDS} s. Narrow the path or the glob.]")
                return
            if glob and not _matches(glob, file, file.removeprefix(top), file.rpartition("/")[2]):
                continue
            if expression is None:
                yield file
                continue
            try:
                yield from _lines(expression, file, read_bytes(workspace, file, MAX_WHOLE_BYTES))
            except WorkspaceError as error:
                notes.append(f"[Not searched: {error}]")

    found = list(islice(hits(), MAX_HITS + 1))
    if len(found) > MAX_HITS:
        found[-1] = "[There are more. Narrow the search.]"
    return "\n".join([*(found or ["Nothing found."]), *notes[-5:]])


def _matches(glob: str, *names: str) -> bool:
    return any(fnmatch(name, form) for name in names for form in (glob, glob.replace("**/", "")))


def _compile(pattern: str) -> Any:
    import re2  # linear time, whatever the pattern

    options = re2.Options()
    options.log_errors = False
    options.case_sensitive = pattern != pattern.lower()
    try:
        return re2.compile(f"(?m){pattern}".encode(), options)  # type: ignore[no-untyped-call]
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").replace("(?m)", "")
        raise ToolError(f"Bad pattern ({reason}). Use RE2 syntax, and \\ before a literal symbol.") from None


def _lines(expression: Any, file: str, data: bytes) -> Iterator[str]:
    try:
        data = text_files.decode(data, "replace").replace("\r\n", "\n").encode()
    except UnicodeError:
        return
    number, position = 1, 0
    while position < len(data) and (match := expression.search(data, position)):
        start = data.rfind(b"\n", 0, match.start()) + 1
        if start == len(data):
            return
        if (end := data.find(b"\n", match.start())) < 0:
            end = len(data)
        number += data.count(b"\n", position, start)
        start = max(start, match.start() - HIT_CHARS // 2) if end - start > HIT_CHARS else start
        shown = data[start:end].decode(errors="replace")[:HIT_CHARS]
        yield f"{file}:{number}: {shown}"
        number, position = number + 1, end + 1


TOOLS = (read_file, write_file, patch, search_files)
