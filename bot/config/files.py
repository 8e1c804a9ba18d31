"""Reads the text of `config.toml` and `.env`. Each error names the file, and where it can the line."""

import io
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from bot.errors import ConfigError
from memory import text_files

LONGEST_FILE = 1_000_000  # characters


def read_text(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        text = text_files.read_text(path, LONGEST_FILE)
    except FileNotFoundError:
        if path.is_symlink():
            raise ConfigError(f"{path}: it is a link to a file that does not exist") from None
        return ""
    except UnicodeError:
        raise ConfigError(f"{path}: it is not a text file") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    if len(text) > LONGEST_FILE:
        raise ConfigError(f"{path}: it has more than {LONGEST_FILE:,} characters")
    return text


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:  # bad syntax, or a number with thousands of digits
        raise ConfigError(f"{path}: {error}{_hint(text, str(error))}") from None


def _hint(text: str, complaint: str) -> str:
    """A curly quote or a no-break space looks right to whoever pasted it."""
    if not (place := re.search(r"at line (\d+), column (\d+)", complaint)):
        return ""
    line, column = map(int, place.groups())
    found = text.split("\n")[line - 1][column - 1 : column]
    return "" if found.isascii() else f"; it has a {unicodedata.name(found, 'stray character').lower()} there"


def parse_env(text: str, path: Path) -> dict[str, str]:
    if not text:
        return {}
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and binding.value is None):
            source = binding.original.string
            blank_lines = source.removesuffix(source.lstrip()).count("\n")
            raise ConfigError(
                f"{path}: line {binding.original.line + blank_lines} is not of the form NAME=value"
            )
        if binding.key and binding.value:
            values[binding.key] = binding.value
    return values
