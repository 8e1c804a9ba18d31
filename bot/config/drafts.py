"""Changes to `config.toml` and `.env` that can be tried before they are saved. Comments are kept."""

import io
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import tomlkit
from dotenv.parser import parse_stream
from tomlkit.exceptions import TOMLKitError

from adapters.files import write_private
from bot.config import Config, files
from bot.errors import ConfigError


@dataclass
class _Entry:
    """A piece of `.env`: a variable or a comment, with the blank lines before it."""

    name: str | None
    value: str
    text: str


class Draft:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._saved = {name: files.read_text(home / name) for name in ("config.toml", ".env")}
        bindings = parse_stream(io.StringIO(self._saved[".env"]))
        self._entries = [_Entry(one.key, one.value or "", one.original.string) for one in bindings]
        try:
            self._document = tomlkit.parse(self._saved["config.toml"])
        except TOMLKitError as error:
            raise ConfigError(f"{home / 'config.toml'}: {error}") from None

    def copy(self) -> Self:
        return deepcopy(self)

    def table(self, name: str) -> dict[str, Any]:
        """A section, by its dotted name, as it is written."""
        found: Any = self._document.unwrap()
        for part in name.split("."):
            found = found.get(part, {})
            if not isinstance(found, dict):
                raise ConfigError(f"{self.home / 'config.toml'}: `{part}` must be a section, as in [{name}]")
        return dict(found)

    def change(self, name: str, values: Mapping[str, object]) -> None:
        """Set keys of a section. `None` removes one."""
        self.table(name)
        table: Any = self._document
        for part in name.split("."):
            if part not in table:
                inline = isinstance(table, tomlkit.items.InlineTable)
                table[part] = tomlkit.inline_table() if inline else tomlkit.table(part == "channels")
            table = table[part]
        for key, value in values.items():
            if value is None:
                table.pop(key, None)
            elif table.get(key) != value:
                table[key] = value

    def variable(self, name: str) -> str:
        """Its value in `.env`."""
        return next((entry.value for entry in reversed(self._entries) if entry.name == name), "")

    def keep_secret(self, name: str, value: str) -> str:
        """Put a value in `.env`, and return the reference to it for the config."""
        if value != self.variable(name):
            quoted = value.replace("\\", "\\\\").replace("'", "\\'")
            line = f"{name}='{quoted}'\n"
            known = [entry for entry in self._entries if entry.name == name]
            for entry in known:
                blank_lines = entry.text.removesuffix(entry.text.lstrip())
                entry.value = value
                entry.text = blank_lines + line
            if not known:
                ended = not self._entries or self._entries[-1].text.endswith("\n")
                self._entries.append(_Entry(name, value, line if ended else f"\n{line}"))
        return f"${{{name}}}"

    def config(self) -> Config:
        """The config as it would be."""
        texts = self._texts()
        return Config(self.home, lambda path: texts[path.name])

    def save(self) -> None:
        """The secrets go first, so that the config never names one that is missing."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, text in self._texts().items():
            if text != self._saved[name]:
                write_private((self.home / name).resolve(), text.encode())
                self._saved[name] = text
        if (self.home / ".env").exists():
            (self.home / ".env").chmod(0o600)

    def _texts(self) -> dict[str, str]:
        return {
            ".env": "".join(entry.text for entry in self._entries),
            "config.toml": self._document.as_string(),
        }
