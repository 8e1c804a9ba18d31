"""What an adapter remembers of its latest messages."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")
MOST = 2000


class Recent(dict[K, V]):
    """It forgets the entry that was set longest ago."""

    def __setitem__(self, key: K, value: V) -> None:
        self.pop(key, None)
        super().__setitem__(key, value)
        if len(self) > MOST:
            del self[next(iter(self))]
