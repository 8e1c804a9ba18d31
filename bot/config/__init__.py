"""Reads `config.toml` and `.env` from the home."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

from msgspec import Struct

from adapters.channel import Channel, ChannelConfig, Misconfigured
from adapters.registry import BUILT_IN, built_in, find_platform
from agent.config import Positive
from bot.config import files, sections
from bot.config.secrets import Secrets
from bot.errors import ConfigError
from i18n import LANGUAGES, find_language

T = TypeVar("T")
VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
RESERVED_CHANNELS = ("terminal", "web", "api", "scheduler", "background")


class ChatConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    busy: Literal["steer", "queue", "interrupt"] = "steer"  # what a message does during its sender's turn
    background_seconds: Positive = 10  # a turn that has used tools for longer gives way to a waiting message
    max_turns: Positive = 256  # turns that run at once
    max_background_turns: Positive = 16  # of those, jobs and other work that nobody is waiting for
    messages_per_minute: Positive = 60  # for each account; further messages wait
    message_chars: Positive = 100_000  # a longer message is refused
    pairing: bool = True  # give strangers a code that an admin can approve; otherwise say nothing
    language: str = ""  # the home's, such as "de": for rooms, and people whose own is unknown. Else English

    def __post_init__(self) -> None:
        if self.language:
            if not (locale := find_language(self.language)):
                raise ValueError(f"`language` must be one of {', '.join(LANGUAGES)}")
            self.language = locale


def home_folder() -> Path:
    return Path(os.environ.get("MYNAH_HOME") or "~/.mynah").expanduser().absolute()


def variable_for(channel: str, key: str) -> str:
    """The usual variable for a channel's key: TELEGRAM_BOT_TOKEN, SLACK_APP_TOKEN, and so on."""
    return f"{channel}_{'bot_token' if key == 'token' else key}".upper().replace("-", "_")


class Config:
    """Each package declares its own section, and asks for it with `section`."""

    def __init__(self, home: Path, read: Callable[[Path], str] = files.read_text) -> None:
        self.home = home
        self.path = home / "config.toml"
        exported = {name: value for name, value in os.environ.items() if value}
        self.env: Mapping[str, str] = files.parse_env(read(home / ".env"), home / ".env") | exported
        self.shapes: dict[str, Any] = {}  # the sections that have been asked for
        self._sections: dict[str, Any] = {}
        with self._naming_the_file():
            self.tables: dict[str, Any] = self._expand(files.parse_toml(read(self.path), self.path), "")
            self._channel_tables = self._find_channels()
            self.channels = {name: _access_keys(name, table) for name, table in self._channel_tables.items()}
        self.secrets = Secrets(self.env, self.tables)

    def section(self, name: str, shape: type[T]) -> T:
        if self.shapes.get(name) != shape:
            with self._naming_the_file():
                self._sections[name] = sections.convert(self.tables.get(name, {}), shape, name)
            self.shapes[name] = shape
        section: T = self._sections[name]
        return section

    def refuse_unknown_sections(self) -> None:
        """Call once everything has asked for its section."""
        known = [*self.shapes, "channels"]
        with self._naming_the_file():
            for name in self.tables:
                if name not in known:
                    raise sections.unknown_key(name, known)

    def connect(self, name: str) -> Channel:
        """The adapter for a configured channel, not yet running."""
        kind = self.channels[name].type or name
        with self._naming_the_file():
            if not (platform := find_platform(kind)):
                raise ConfigError(f"channels.{name}: set `type` to a platform: {', '.join(BUILT_IN)}")
            table = self._channel_tables[name]
            if name == kind:
                table = self._usual_variables(name, platform.config) | table
            settings = sections.convert(table, platform.config, f"channels.{name}")
            try:
                if platform.extra:
                    platform.extra.require()
                channel = platform.connect(name, settings, self.home / "channels" / name)
            except Misconfigured as error:
                raise ConfigError(f"channels.{name}: {error}") from None
            if settings.rooms and not channel.has_rooms:
                raise ConfigError(f"channels.{name}: {kind} has no groups, so leave `rooms` out")
        return channel

    def _usual_variables(self, platform: str, shape: type[ChannelConfig]) -> dict[str, str]:
        keys = [key for key in shape.__struct_fields__ if key not in ChannelConfig.__struct_fields__]
        variables = {key: variable_for(platform, key) for key in keys}
        return {key: self.env[variable] for key, variable in variables.items() if variable in self.env}

    def _find_channels(self) -> dict[str, dict[str, Any]]:
        tables = self.tables.get("channels", {})
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            raise ConfigError("channels: each channel is a section of its own, such as [channels.telegram]")
        for name in tables:
            if name in RESERVED_CHANNELS or not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
                taken = ", ".join(RESERVED_CHANNELS)
                raise ConfigError(f"channels.{name}: use a lower-case name, other than {taken}")
        # A token in the environment is enough, unless a section for that platform says otherwise.
        configured = [table.get("type") or name for name, table in tables.items()]
        found = [name for name in BUILT_IN if name not in configured and self._is_enabled(name)]
        return {name: {} for name in found} | tables

    def _is_enabled(self, platform: str) -> bool:
        """Its adapter is imported only if some variable bears its name."""
        prefix = variable_for(platform, "")
        key = any(name.startswith(prefix) for name in self.env) and built_in(platform).enabled_by
        return bool(key and variable_for(platform, key) in self.env)

    def _expand(self, value: Any, where: str) -> Any:
        def variable(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:]
            if match[2] not in self.env:
                raise ConfigError(
                    f"{where}: the variable {match[2]} is not set in the environment or in .env"
                )
            return self.env[match[2]]

        if isinstance(value, dict):
            return {key: self._expand(item, f"{where}.{key}".lstrip(".")) for key, item in value.items()}
        if isinstance(value, list):
            return [self._expand(item, where) for item in value]
        return VARIABLE.sub(variable, value) if isinstance(value, str) else value

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            raise ConfigError(f"{self.path}: {str(error).removeprefix(f'{self.path}: ')}") from None
        except RecursionError:
            raise ConfigError(f"{self.path}: its tables or lists are nested too deeply") from None


def _access_keys(name: str, table: dict[str, Any]) -> ChannelConfig:
    """Only the keys that all platforms share, so that no platform's library is loaded for them."""
    shared = {key: value for key, value in table.items() if key in ChannelConfig.__struct_fields__}
    return sections.convert(shared, ChannelConfig, f"channels.{name}")
