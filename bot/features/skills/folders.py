"""Skills on disk: finding them, reading them, and deciding whether they can work here. All of it blocks."""

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from agent.scanner import scan
from bot.features.skills.format import MAX_CHARACTERS, Header, SkillError, check_sizes, parse, slug
from memory import text_files

BUILT_IN = Path(__file__).with_name("builtin")
ORIGIN = ".origin.json"  # written by `mynah skills install`
MAX_DEPTH = 5
_NOT_CONTENT = ("node_modules", "__pycache__", "__MACOSX")
_NEVER_SKILLS = (*_NOT_CONTENT, ".git", ".venv", ".hub", ".archive")


def find(root: str | Path, depth: int = MAX_DEPTH, *, dotted: bool = False) -> Iterator[str]:
    """The path of each SKILL.md at or under `root`. Skills may lie in category folders, but not in skills.

    A source to install from is searched `dotted`. In a home, such folders hold drafts and removed skills.
    """
    if os.path.isfile(usual := os.path.join(root, "SKILL.md")):
        yield usual
        return
    try:
        entries = sorted(os.scandir(root), key=lambda entry: entry.name)
    except OSError:
        return
    if other := next((entry for entry in entries if entry.name.lower() == "skill.md"), None):
        yield other.path
        return
    for entry in entries if depth else ():
        is_wanted = entry.name not in _NEVER_SKILLS if dotted else _is_content(entry.name)
        if (is_wanted or entry.name in (".agents", ".claude")) and os.path.isdir(entry):
            yield from find(entry.path, depth - 1, dotted=dotted)


def read(file: Path, *, scanned: bool = True) -> tuple[Header, str]:
    """The header and the body of a skill that is well formed and passes the scanner."""
    try:
        text = text_files.read_text(file, MAX_CHARACTERS)
    except UnicodeError:
        raise SkillError("it is not a text file") from None
    except OSError as error:
        raise SkillError(f"it cannot be read ({error.strerror})") from None
    header, body = parse(text, file.parent.name)
    if scanned and (threat := scan(f"{header.description}\n\n{body}")):
        raise SkillError(f"it holds {threat}")
    return header, body


def header_of(file: Path, *, scanned: bool = True) -> Header:
    try:
        return read(file, scanned=scanned)[0]
    except SkillError as error:
        return Header(slug(file.parent.name), problem=str(error))


def files_of(file: Path) -> dict[str, bytes]:
    """What lies beside a SKILL.md. Links are left out: they could lead to any file of the operator's."""
    found = {}
    for folder, subfolders, names in os.walk(file.parent):
        subfolders[:] = sorted(filter(_is_content, subfolders))
        for path in (Path(folder, name) for name in sorted(filter(_is_content, names))):
            if path != file and path.is_file() and not path.is_symlink():
                found[path.relative_to(file.parent).as_posix()] = path
    try:
        check_sizes({name: path.stat().st_size for name, path in found.items()})
        return {name: path.read_bytes() for name, path in found.items()}
    except OSError as error:
        raise SkillError(f"A file of the skill cannot be read ({error.strerror}).") from None


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


def unmet(header: Header, tools: Collection[str], has_program: Callable[[str], object]) -> str:
    """What the skill lacks here, or nothing. `tools` also holds the names of tool sets."""
    if header.systems and sys.platform not in header.systems:
        return f"it is for {', '.join(header.systems)}"
    missing = [program for program in header.programs if not has_program(program)]
    if header.any_program and not any(map(has_program, header.any_program)):
        missing.append(" or ".join(header.any_program))
    missing += [f"the OpenClaw setting {setting}" for setting in header.settings]
    missing += [f"the tool {tool}" for tool in header.tools if tool not in tools]
    if missing:
        return f"it needs {', '.join(missing)}"
    present = [tool for tool in header.unless_tools if tool in tools]
    return f"it stands in for {present[0]}, which is here" if present else ""


def _is_content(name: str) -> bool:
    return not name.startswith(".") and name not in _NOT_CONTENT
