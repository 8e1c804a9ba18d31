"""Imports and patterns that wait for their first use, so that a start loads only what every turn needs.

    with lazy_imports():
        from bot.features.lists import service
        from bot.features.lists.commands import manage

Each name stands in for a module, a function or a class, which is loaded when it is called or asked for an
attribute. For anything else, such as a constant or an `except` clause, go through the module:
`except service.ListError`. An annotation that does so is quoted. `tests/test_footprint.py` checks each use.
"""

import builtins
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import Any, cast

_swapping = threading.Lock()


class Lazy:
    """What `from module import name` gives."""

    __slots__ = ("__module", "__name")

    def __init__(self, module: str, name: str) -> None:
        self.__module, self.__name = module, name

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self.__load()(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__load(), name)

    def __load(self) -> Any:
        return getattr(__import__(self.__module, fromlist=[self.__name]), self.__name)


@contextmanager
def lazy_imports() -> Iterator[None]:
    """Around statements of the form `from module import name`, with the module's full name."""
    importer = sys._getframe(2).f_globals

    def stand_in(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if globals is importer and fromlist:  # other threads may import meanwhile
            return SimpleNamespace(**{one: Lazy(name, one) for one in fromlist})
        return usual(name, globals, locals, fromlist, level)

    with _swapping:
        usual, builtins.__import__ = builtins.__import__, stand_in
        try:
            yield
        finally:
            builtins.__import__ = usual


class _Pattern:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._source, self._flags)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._compiled, name)


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """For a large one, which takes milliseconds to compile. Use its methods, not the functions of `re`."""
    return cast(re.Pattern[str], _Pattern(source, flags))
