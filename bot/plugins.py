"""Finds the built-in features and the plugins. Both are packages with the same optional parts."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from msgspec import Struct

from bot.config import Config
from bot.errors import ConfigError

FEATURES = Path(__file__).with_name("features")


class PluginsConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    enabled: list[str] = []  # installed packages to load, by their name in the `mynah.plugins` entry points


@dataclass(frozen=True)
class Extension:
    """A built-in feature or a plugin."""

    name: str
    module: ModuleType
    origin: str = ""  # where a plugin comes from

    @property
    def folder(self) -> Path | None:
        return next(map(Path, getattr(self.module, "__path__", ())), None)

    def part(self, name: str) -> ModuleType:
        """Its module of that name, such as `cli`. Without one, the part may be in its main module."""
        if self.folder and (self.folder / f"{name}.py").exists():
            with blamed_on(self.origin):
                return import_module(f"{self.module.__name__}.{name}")
        return self.module


def features(part: str) -> list[Extension]:
    """Those that have this part, by name."""
    names = sorted(path.parent.name for path in FEATURES.glob(f"*/{part}.py"))
    return [Extension(name, import_module(f"bot.features.{name}")) for name in names]


def plugins(config: Config) -> Iterator[Extension]:
    for name, origin, load in _loaders(config):
        with blamed_on(origin):
            module = load()
        yield Extension(name, module, origin)


@cache
def features_in_order() -> tuple[Extension, ...]:
    """By name, except that each follows the features that `AFTER` names in its `install.py`."""
    waiting = {feature.name: feature for feature in features("install")}
    ordered: list[Extension] = []

    def place(name: str) -> None:
        if feature := waiting.pop(name, None):
            for earlier in getattr(feature.part("install"), "AFTER", ()):
                place(earlier)
            ordered.append(feature)

    for name in list(waiting):
        place(name)
    return tuple(ordered)


@contextmanager
def blamed_on(origin: str) -> Iterator[None]:
    """A plugin may be a guard, so Mynah does not start without it."""
    try:
        yield
    except Exception as error:
        if not origin or isinstance(error, ConfigError):
            raise
        raise ConfigError(f"the plugin {origin} failed to load: {type(error).__name__}: {error}") from error


def _loaders(config: Config) -> Iterator[tuple[str, str, Callable[[], ModuleType]]]:
    for name in config.section("plugins", PluginsConfig).enabled:
        from importlib.metadata import entry_points

        if not (points := entry_points(group="mynah.plugins", name=name)):
            raise ConfigError(f"{config.path}: plugins.enabled: no installed package offers {name!r}")
        yield name, name, points[name].load
    folder = config.home / "plugins"
    for path in sorted([*folder.glob("[!._]*.py"), *folder.glob("[!._]*/__init__.py")]):
        name = path.parent.name if path.name == "__init__.py" else path.stem
        yield name, str(path), partial(_import_file, f"mynah_plugin_{name}", path)


def _import_file(name: str, path: Path) -> ModuleType:
    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
